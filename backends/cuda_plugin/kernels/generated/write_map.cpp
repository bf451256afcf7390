// Writes the kernels for elementwise programs and copies.
//
// In a map, a thread takes `unroll` vectors, a block's width apart, and the first few threads of
// the grid also take an element each of the tail. In a tiled map a block takes one tile of the last
// two axes, and its transposed inputs pass through shared memory, so that all accesses coalesce.
//
// A thread whose vector lies past the end loads the last one again, and stores nothing. That keeps
// branches from between the loads.
#include <bit>
#include <cstddef>
#include <span>
#include <vector>

#include "backends/cuda_plugin/kernels/generated/source.hpp"

namespace tenon::cuda {
namespace {

// One vector of every operand.
struct MapVector {
  std::vector<Pieces> pieces;
  std::vector<Fetches> fetches;
  Register exists;
};

Register block_number(KernelWriter& writer) {
  Ptx& ptx = writer.ptx();
  const Register step = writer.parameter(offsetof(MapSizes, block_step));
  const Register first = writer.parameter(offsetof(MapSizes, first_block));
  return ptx.word("mad.lo.s32", ptx.word("mov.u32", "%ctaid.x"), step, first);
}

// Fetches those inputs that are transposed, from shared memory, or else all the others.
void fetch_inputs(const KernelSpec& spec, KernelWriter& writer, std::span<MapVector> vectors,
                  bool transposed = false) {
  for (MapVector& vector : vectors) {
    vector.fetches.resize(spec.input_count);
    for (int i = 0; i < spec.input_count; ++i) {
      if ((spec.operands[i].layout == OperandLayout::kTransposed) != transposed) continue;
      vector.fetches[i] = writer.fetch(transposed ? "shared" : "global", i, vector.pieces[i]);
    }
  }
}

void compute_and_store(const KernelSpec& spec, KernelWriter& writer,
                       std::span<const MapVector> vectors, int length) {
  for (const MapVector& vector : vectors) {
    std::vector<Registers> inputs(spec.input_count);
    for (int i = 0; i < spec.input_count; ++i) {
      inputs[i] = writer.values_of(i, vector.fetches[i]);
    }
    const std::vector<Registers> outputs = writer.evaluate(inputs, length);
    for (int i = spec.input_count; i < spec.operand_count; ++i) {
      writer.store(i, vector.pieces[i], outputs[i - spec.input_count], vector.exists);
    }
  }
}

// The vector of `length` elements that starts at a row-major index.
MapVector locate_flat(const KernelSpec& spec, KernelWriter& writer, const Register& index,
                      int length, int run) {
  const int last = spec.rank - 1;
  MapVector vector{std::vector<Pieces>(spec.operand_count)};
  for (int first = 0; first < length; first += run) {
    Registers coordinates;
    writer.unravel(writer.ptx().word("add.s32", index, first), 0, spec.rank, coordinates);
    for (int i = 0; i < spec.operand_count; ++i) {
      Pieces& pieces = vector.pieces[i];
      if (spec.operands[i].layout != OperandLayout::kDense) {
        writer.locate(i, writer.offset(i, coordinates, 0, spec.rank), last, run, pieces);
      } else if (first == 0) {
        writer.locate(i, index, last, length, pieces);
      }
    }
  }
  return vector;
}

class TiledMapWriter {
 public:
  TiledMapWriter(const KernelSpec& spec, KernelWriter& writer)
      : spec_(spec),
        writer_(writer),
        ptx_(writer.ptx()),
        row_axis_(spec.rank - 2),
        column_axis_(spec.rank - 1),
        thread_(ptx_.word("mov.u32", "%tid.x")),
        rows_(writer.parameter(offsetof(MapSizes, rows))),
        columns_(writer.parameter(offsetof(MapSizes, columns))),
        tiles_(spec.input_count) {
    writer.unravel(block_number(writer), 0, spec.rank, corner_);
    corner_[row_axis_] = ptx_.word("shl.b32", corner_[row_axis_], spec.tile_row_bits);
    corner_[column_axis_] = ptx_.word("shl.b32", corner_[column_axis_], spec.tile_column_bits);
  }

  void write() {
    std::vector<Staging> stagings;
    for (int i = 0; i < spec_.input_count; ++i) {
      if (is_transposed(i)) plan_staging(i, stagings);
    }
    std::vector<MapVector> vectors;
    vectors.reserve(passes(spec_.vector));
    for (int pass = 0; pass < passes(spec_.vector); ++pass) {
      vectors.push_back(locate_vector(pass));
    }
    writer_.grid_dependency_sync();

    for (Staging& staging : stagings) {
      staging.fetches = writer_.fetch("global", staging.operand, staging.source);
    }
    fetch_inputs(spec_, writer_, vectors);
    for (const Staging& staging : stagings) {
      writer_.stage(staging.operand, staging.target, staging.fetches.front());
    }
    ptx_.emit("bar.sync", 0);
    fetch_inputs(spec_, writer_, vectors, true);
    compute_and_store(spec_, writer_, vectors, spec_.vector);
  }

 private:
  // One access of a transposed input, on its way to shared memory.
  struct Staging {
    int operand;
    Pieces source;
    VectorPiece target;
    Fetches fetches;
  };

  struct Position {
    Register inner, outer;
  };

  bool is_transposed(int i) const { return spec_.operands[i].layout == OperandLayout::kTransposed; }

  int passes(int width) const {
    return spec_.tile_rows() * spec_.tile_columns() / (width * spec_.threads());
  }

  // Where the thread is in a pass over a tile with lines of 2^bits elements, `width` to a thread.
  Position position_in_tile(int pass, int width, int bits) {
    const Register number = ptx_.word("mad.lo.s32", thread_, width, pass * spec_.threads() * width);
    return {ptx_.word("and.b32", number, (1 << bits) - 1), ptx_.word("shr.u32", number, bits)};
  }

  // The coordinates of a piece of the tile, moved back inside the matrix if it lies outside.
  Registers clamped(const Register& row, int height, const Register& column, int width) {
    Registers coordinates = corner_;
    const auto advance = [&](int axis, const Register& distance, const Register& size, int extent) {
      const Register wanted = ptx_.word("add.s32", corner_[axis], distance);
      coordinates[axis] = ptx_.word("min.s32", wanted, ptx_.word("sub.s32", size, extent));
    };
    advance(row_axis_, row, rows_, height);
    advance(column_axis_, column, columns_, width);
    return coordinates;
  }

  // A tile lies column by column.
  Register address_in_tile(int operand, const Register& row, const Register& column) {
    const OperandSpec& own = spec_.operands[operand];
    const Register element = ptx_.word("mad.lo.s32", column, spec_.tile_rows(), row);
    const Register plain = ptx_.word("mad.lo.s32", element, size_of(own.dtype), tiles_[operand]);
    const Register skews = ptx_.word("shr.u32", column, std::countr_zero(spec_.vector));
    return ptx_.word("mad.lo.s32", skews, tile_skew_bytes(own), plain);
  }

  void plan_staging(int operand, std::vector<Staging>& stagings) {
    const int width = spec_.operands[operand].width;
    tiles_[operand] = writer_.allocate_shared(tile_bytes(spec_, spec_.operands[operand]));
    for (int pass = 0; pass < passes(width); ++pass) {
      const auto [row, column] = position_in_tile(pass, width, spec_.tile_row_bits);
      const Register offset =
          writer_.offset(operand, clamped(row, width, column, 1), 0, spec_.rank);
      Staging staging{operand, {}, {address_in_tile(operand, row, column), 0, width}};
      writer_.locate(operand, offset, row_axis_, width, staging.source);
      stagings.push_back(staging);
    }
  }

  MapVector locate_vector(int pass) {
    const auto [column, row] = position_in_tile(pass, spec_.vector, spec_.tile_column_bits);
    const Registers coordinates = clamped(row, 1, column, spec_.vector);
    MapVector vector{std::vector<Pieces>(spec_.operand_count)};
    for (int i = 0; i < spec_.operand_count; ++i) {
      if (!is_transposed(i)) {
        const Register offset = writer_.offset(i, coordinates, 0, spec_.rank);
        writer_.locate(i, offset, column_axis_, spec_.vector, vector.pieces[i]);
        continue;
      }
      const Register first = address_in_tile(i, row, column);
      const int pitch = spec_.tile_rows() * size_of(spec_.operands[i].dtype);
      for (int element = 0; element < spec_.vector; ++element) {
        vector.pieces[i].push_back({first, element * pitch, 1});
      }
    }
    const Register has_row =
        ptx_.test("lt.s32", ptx_.word("add.s32", corner_[row_axis_], row), rows_);
    const Register has_column =
        ptx_.test("lt.s32", ptx_.word("add.s32", corner_[column_axis_], column), columns_);
    vector.exists = ptx_.compute(RegisterKind::kPredicate, "and.pred", has_row, has_column);
    return vector;
  }

  const KernelSpec& spec_;
  KernelWriter& writer_;
  Ptx& ptx_;
  int row_axis_, column_axis_;
  Register thread_;
  Register rows_, columns_;
  Registers corner_;  // The coordinates of the tile's first element.
  Registers tiles_;   // For each transposed input, the address of its tile.
};

}  // namespace

void write_map(const KernelSpec& spec, KernelWriter& writer) {
  Ptx& ptx = writer.ptx();
  const Register count = writer.parameter(offsetof(MapSizes, count));
  const Register tail = ptx.word("and.b32", count, -spec.vector);
  const Register last = ptx.word("sub.s32", tail, spec.vector);
  const Register first = ptx.word("mad.lo.s32", block_number(writer), spec.threads() * spec.unroll,
                                  ptx.word("mov.u32", "%tid.x"));
  std::vector<MapVector> vectors;
  for (int turn = 0; turn < spec.unroll; ++turn) {
    const int lead = turn * spec.threads() * spec.vector;
    const Register index = ptx.word("mad.lo.s32", first, spec.vector, lead);
    const Register inside = ptx.word("min.s32", index, last);
    vectors.push_back(locate_flat(spec, writer, inside, spec.vector, spec.run));
    vectors.back().exists = ptx.test("lt.s32", index, tail);
  }
  writer.grid_dependency_sync();
  fetch_inputs(spec, writer, vectors);
  compute_and_store(spec, writer, vectors, spec.vector);
  if (!spec.has_tail) return;

  const Register index = ptx.word("add.s32", tail, first);
  const Register exists = ptx.test("lt.u32", index, count);
  ptx.when(exists, [&] {
    MapVector element = locate_flat(spec, writer, index, 1, 1);
    element.exists = exists;
    fetch_inputs(spec, writer, {&element, 1});
    compute_and_store(spec, writer, {&element, 1}, 1);
  });
}

void write_tiled_map(const KernelSpec& spec, KernelWriter& writer) {
  TiledMapWriter(spec, writer).write();
}

}  // namespace tenon::cuda
