// The optimiser's passes. Each keeps the values of all but temporaries the same, within rounding.
#pragma once

#include "core/graph/dataflow.hpp"

namespace tenon::core {

// Renaming, as for SSA form: where a storage is overwritten whole more than once, all values but
// its last become temporaries.
void rename_overwritten(Draft& draft);

// Dead code elimination: drops the nodes that write only temporaries which nothing reads.
void drop_dead_nodes(Dataflow& flow);

// Elementwise nodes take the value of a filled temporary as a number.
void inline_fills(Dataflow& flow);

// Copy propagation: the readers of a copy read its source instead.
void forward_copies(Dataflow& flow);

// The nodes that make a copy's source write to its target instead.
void write_in_place_of_copies(Dataflow& flow);

// Layer and RMS normalisation, spelt out in means and arithmetic.
void recognize_normalization(Dataflow& flow);

// GELU, in its exact and its tanh form, SiLU and hard swish.
void recognize_activations(Dataflow& flow);

// softmax(q k * scale + mask) v, where the mask may be a sum and the scale may differ by head.
void recognize_attention(Dataflow& flow);

// Attention reads the keys and values that several heads share, in place of a copy for each head.
void share_key_heads(Dataflow& flow);

// A normalisation computes in float32 anyway, so it takes over the conversions from and to 16 bits
// that exporters put around it.
void absorb_conversions(Dataflow& flow);

// A group normalisation takes back the shape that an exporter hid, and takes over the factors,
// addends and activation that follow it.
void fuse_group_normalization(Dataflow& flow);

// Products take over the scale, bias, residual and activation that follow them, and
// normalisations their weight and bias.
void absorb_epilogues(Dataflow& flow);

// Horizontal fusion: products of one matrix with several constant ones become one wide product.
void merge_sibling_products(Dataflow& flow);

// Chains of elementwise nodes become one program, and so does a reduction with those before it.
void fuse_elementwise(Dataflow& flow);

// Rematerialisation: a short program whose few readers are all programs or reductions is computed
// by each of them, if that moves no more bytes than storing it.
void recompute_cheap_values(Dataflow& flow);

// The one reader of cat(-x2, x1), as in a rotary embedding, chooses between the two halves itself.
void choose_between_halves(Dataflow& flow);

// Common subexpression elimination: of equal elementwise nodes, gathers or packs on equal inputs,
// the first serves the readers of all.
void share_repeated_nodes(Dataflow& flow);

// Attention over a carried cache takes its whole capacity, and its length as a number on the
// device.
void attend_to_capacity(Draft& draft);

// A node whose only tie to a cache's length is where an input starts, as with a slice of a table of
// positions, reads a copy of that input instead.
void isolate_growth(Draft& draft);

// Nodes that are marked for it compute with 16-bit factors, and pass on 16-bit results.
void lower_precision(Draft& draft);

// Temporaries around convolutions take the order of dimensions that the backend wants for them.
void assign_layouts(Dataflow& flow);

// A normalisation overwrites an input that nothing else reads. A backend can then join it to the
// node before, with no need to store what passes between them.
void normalize_in_place(Dataflow& flow);

}  // namespace tenon::core
