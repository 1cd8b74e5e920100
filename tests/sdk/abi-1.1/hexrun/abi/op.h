/* An op set defines the operators of one domain.
 *
 * Which functions an operator has says what it is:
 *   `lower` alone        A frontend's operator. It is replaced at load, and no backend sees it.
 *   `infer` and `kernel` A primitive.
 *   `infer` and `lower`  A composite. A device is offered it whole, and then its lowering.
 *
 * The host checks arity and attribute names before it calls any of them, and waits until it knows
 * the element type and rank of every input. All may be called from several threads at once.
 */
#ifndef HEXRUN_ABI_OP_H
#define HEXRUN_ABI_OP_H

#include "hexrun/abi/builder.h"
#include "hexrun/abi/kernel.h"

/* Its inputs' elements are never read. If it gives int64, its kernel is also run on partial shapes,
 * and answers HXR_UNKNOWN for what it cannot tell. */
#define HXR_OP_READS_ONLY_SHAPES 0x1u
#define HXR_OP_ALIASES_INPUT 0x2u /* Its output is its first input's bytes, in another shape. */
#define HXR_OP_DATA_SIZED 0x4u    /* Its outputs' extents are known only once it has run. */
#define HXR_OP_RANDOM 0x8u        /* Two runs may differ, so it is never folded. */
#define HXR_OP_HAS_MACS 0x10u     /* Its `cost` counts multiply-adds. */

/* A composite that is folded only after the rewrites have seen it. */
#define HXR_OP_FOLDS_LATE 0x20u

#define HXR_UNLIMITED UINT32_MAX

/* The question that `infer` answers: first at load, on partial shapes, then for each new shape. */
typedef struct hxr_inference hxr_inference;
struct hxr_inference {
  uint32_t struct_size;

  /* One for each of the node's inputs. Those in `shape_inputs` have `data` if their elements are
   * known. */
  const hxr_tensor* const* inputs;

  /* A mask of the int64 inputs that are only partly known: some elements are HXR_UNKNOWN. */
  uint64_t partial_inputs;

  /* Call it for each output. With everything known, only HXR_OP_DATA_SIZED may answer unknown. */
  hxr_status (*set_output)(hxr_inference* inference, size_t index, const hxr_tensor* type);
};

/* Zeroed by the host, and filled by `cost`. */
typedef struct hxr_cost {
  uint32_t struct_size;
  uint64_t macs;   /* Multiply-adds of convolutions and matrix products; other work counts as 0. */
  char remark[64]; /* Such as "3x3p1s2g1d1Bias". A profile joins those of fused nodes. */
} hxr_cost;

/* Adds nodes that compute the same as `node`, and stores its outputs' replacements in `results`.
 * An output that nothing uses may be left NULL. */
typedef hxr_status (*hxr_replace)(const hxr_node* node, hxr_builder* builder,
                                  const hxr_value** results);

/* In the masks, bit i stands for input i, and bit 63 for all the later ones too. */
struct hxr_op {
  uint32_t struct_size;
  uint32_t flags;
  const char* name;
  int32_t first_version; /* It holds until a definition with the same name and a later one. */
  uint32_t min_inputs;   /* These first inputs cannot be left out. */
  uint32_t max_inputs;   /* With HXR_UNLIMITED, none can. */
  uint32_t min_outputs;
  uint32_t max_outputs;
  const char* attributes; /* The names that it takes, with spaces between; NULL takes any. */

  /* Inputs whose elements decide the outputs' shapes. They are known before `instantiate`. */
  uint64_t shape_inputs;

  /* Inputs that `lower` needs as constants. If a model computes or feeds one, all that follows is
   * compiled at run time, once for each value. */
  uint64_t constant_inputs;

  /* Inputs whose elements it only copies. Its kernel can then work on partly known shapes. */
  uint64_t moved_inputs;

  const void* context; /* The plugin's own, for functions that serve several operators. */

  hxr_status (*infer)(const hxr_node* node, hxr_inference* inference);
  hxr_replace lower;

  /* Optional. All extents are known, and so are the elements of `shape_inputs`. */
  hxr_status (*cost)(const hxr_node* node, const hxr_tensor* const* inputs,
                     const hxr_tensor* const* outputs, hxr_cost* cost);

  const hxr_kernel* kernel;

  /* Optional. Adds to `constant_inputs`, for an operator whose inputs have no fixed places. */
  int32_t (*needs_constant)(const hxr_node* node, size_t input);
};

typedef struct hxr_op_set {
  uint32_t struct_size;
  int32_t last_version; /* A model that imports a later one is refused; 0 takes any. */
  const char* domain;   /* Several op sets may add to one domain. */
  size_t num_ops;
  const hxr_op* const* ops;

  /* Optional. Is shown each of the domain's nodes, in order, until it changes nothing. It leaves
   * `results` NULL to keep the node. Nodes that are no longer read are then removed. */
  hxr_replace rewrite;

  /* Optional. If the user asks for int8, it is shown each node once, as `rewrite` is and after it,
   * and makes that node compute on integers. Then the rewrites run again. */
  hxr_replace quantize;
} hxr_op_set;

#endif
