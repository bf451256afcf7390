/* A complete backend in plain C99, built against <tenon/plugin.h> alone. Its one device, "plain",
 * keeps its memory on the heap and has finished each piece of work when the call returns.
 *
 * It stays short by using its say. The query in backend.c asks for row-major operands of 64-bit
 * types, to which the core converts, and declines what the core can spell with simpler nodes. Only
 * copies and elementwise programs take any type and layout, since the core converts with those. */
#ifndef PLAIN_H
#define PLAIN_H

#include <tenon/plugin.h>

/* A value of a program, or an element of a 64-bit type. Bools are the integers 0 and 1. */
typedef union plain_value {
  int64_t integer;
  uint64_t bits;
  double real;
} plain_value;

/* values.c */
int plain_is_float(tenon_dtype dtype);
plain_value plain_load(tenon_dtype dtype, const void* address);
void plain_store(tenon_dtype dtype, void* address, plain_value value);
plain_value plain_narrow(tenon_dtype dtype, plain_value value);
plain_value plain_cast(tenon_dtype from, tenon_dtype to, plain_value value);

/* operations.c. `type` is that of the arguments; an operation of one argument ignores b. */
int plain_knows(tenon_opcode opcode);
plain_value plain_apply(tenon_opcode opcode, tenon_dtype type, plain_value a, plain_value b);

/* elementwise.c */
int64_t plain_count(const tenon_operand* operand, int first_dimension);
void plain_copy(const tenon_node* node);
void plain_elementwise(const tenon_node* node);

/* kernels.c */
void plain_reduce(const tenon_node* node);
void plain_scan(const tenon_node* node);
void plain_matmul(const tenon_node* node);
tenon_status plain_gather(const tenon_node* node, tenon_message* error);
tenon_status plain_scatter(const tenon_node* node, tenon_message* error);

/* windows.c */
void plain_convolution(const tenon_node* node);
void plain_pool(const tenon_node* node);

#endif /* PLAIN_H */
