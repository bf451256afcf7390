// What the kinds of attention's products share.
#pragma once

namespace tenon::cuda {

// The columns that the heads really have. Products may skip the zeros that pad them.
struct HeadWidths {
  int keys, values;
};

// Rows in shared memory that are padded against bank conflicts.
template <int kPitch>
struct PaddedRows {
  // The offset in shared memory of a byte of a row, in a matrix that has `rows` rows.
  __device__ static int place(int /*rows*/, int row, int byte) { return row * kPitch + byte; }

  // Padded rows are read by ordinary loads, for which a barrier is enough.
  __device__ static void fence_loads() {}
};

}  // namespace tenon::cuda
