// What the shaders of `cached_attention` share with the host. Their tensors have the heads along y,
// and the tokens along x.
#ifndef HEXRUN_GPU_CACHED_ATTENTION_H
#define HEXRUN_GPU_CACHED_ATTENTION_H

// The cache has a key and then a value along `channel`, each padded with zeros to whole vec4s.
#define SLOT_CACHE 1
#define SLOT_STEPS 2  // The table of lengths, which plan/step_table.hpp describes.
#define SLOT_COSINES 3
#define SLOT_SINES 4
#define SLOT_MASK 5  // This is only for a mask that the device holds.

// A step's record starts with a quad that finds the rows of its mask. These count words.
#define RECORD_LENGTH 4
#define RECORD_STARTS 5

// This is more than any count of tokens, and can be added to one.
#define ANY_TOKENS 0x40000000

#define ROTARY_NONE 0
#define ROTARY_HALVES 1
#define ROTARY_INTERLEAVED 2

#define MASK_NONE 0
#define MASK_BOOLEANS 1
#define MASK_NUMBERS 2

// These are in the order of base::SoftmaxGuard.
#define GUARD_NONE 0
#define GUARD_BLIND 1
#define GUARD_NAN 2

#define ROUND_TO_F16 1
#define ROUND_TO_BF16 2

STRUCT(CachedAttentionParams) {
  int record;  // Where the node's record lies in the table, in quads.
  int num_queries;
  int num_new_keys;
  int group_size;  // So many query heads share a head of the cache.
  int lookbehind;  // A query sees so many keys before its own, and so many after it.
  int lookahead;
  int mask_keys;  // The keys from this one on are hidden, since SLOT_MASK lacks them.
  int rotary_width;
  int key_pitch;  // The channel at which the cache's value starts.
  int num_splits;
  float scale;
  float softcap;
};

#endif
