/* Tensors in files. Part of <tenon/tenon.h>.
 *
 * Loaded tensors are on the CPU and own their elements. A file that is written to while it loads
 * is an error. Saving waits for a tensor, wherever it is, and replaces the file in one step: if it
 * fails, an earlier file is left as it was. It follows symbolic links, and keeps permissions. */
#ifndef TENON_C_IO_H
#define TENON_C_IO_H

#include <tenon/c/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tenon_named_tensor {
  const char* name;
  const tenon_tensor* tensor;
} tenon_named_tensor;

/* Owns its names and handles. */
typedef struct tenon_tensor_list {
  const tenon_named_tensor* items;
  size_t count;
} tenon_tensor_list;

TENON_API void tenon_tensor_list_release(tenon_tensor_list* list);

/* The one tensor of a .npy, .safetensors or ONNX TensorProto (.pb) file. A file with any other
 * extension is read as .npy. */
TENON_API tenon_status tenon_load_tensor(const char* path, tenon_tensor** result);

/* The format has no bfloat16, which is therefore widened to float32. */
TENON_API tenon_status tenon_save_npy(const char* path, const tenon_tensor* tensor);

TENON_API tenon_status tenon_load_safetensors(const char* path, tenon_tensor_list** result);

/* The names are UTF-8, and all differ. */
TENON_API tenon_status tenon_save_safetensors(const char* path, const tenon_named_tensor* tensors,
                                              size_t count);

#ifdef __cplusplus
}
#endif

#endif /* TENON_C_IO_H */
