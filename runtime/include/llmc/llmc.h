// The C API of libllmc: tokens go in, and logits or tokens come out.
//
// Errors. A call that can fail returns a status, and `llmc_last_error` has the
// text. A failed call leaves its outputs as they were. The library never exits,
// aborts or prints, and lets no exception out.
//
// Ownership. The caller frees each handle with its `_free` function, which
// accepts NULL; handles may be freed in any order. A pointer that the library
// returns belongs to the handle that it came from. Unless a comment says so,
// the library keeps no pointer that it is given, and no pointer may be NULL.
//
// Threads. An artifact may be used by several threads at once. A session or a
// sampler may be used by any thread, but by one at a time.
//
// The host program. Its signal handlers, locale, floating-point mode and
// current GPU context stay as they were, and no result depends on them.

#ifndef LLMC_LLMC_H
#define LLMC_LLMC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define LLMC_API
#else
#define LLMC_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): C's customs apply here.

typedef enum llmc_status {
  LLMC_OK = 0,
  LLMC_INVALID_ARGUMENT = 1,
  /// A file cannot be opened or mapped.
  LLMC_IO_ERROR = 2,
  /// The file is not an artifact, is damaged, or is of a newer format version.
  LLMC_BAD_ARTIFACT = 3,
  /// No usable device can run the artifact.
  LLMC_NO_DEVICE = 4,
  LLMC_OUT_OF_MEMORY = 5,
  /// A sequence would grow beyond the session's context.
  LLMC_CONTEXT_EXCEEDED = 6,
  /// The session has no free page, or no free sequence.
  LLMC_CACHE_FULL = 7,
  /// A row of logits holds an infinity or a NaN.
  LLMC_NOT_FINITE = 8,
  /// The driver failed, or the device is lost or hangs. All that remains is to
  /// free the session.
  LLMC_DEVICE_ERROR = 9,
  LLMC_INTERNAL_ERROR = 10,
  /// A monitor's `progress` returned false.
  LLMC_CANCELLED = 11,
} llmc_status;

typedef enum llmc_level {
  LLMC_LEVEL_INFO = 0,
  LLMC_LEVEL_WARNING = 1,
  LLMC_LEVEL_ERROR = 2,
} llmc_level;

/// What failed, why, and what to do, for this thread's last failed call. Valid
/// until the thread's next failed call.
LLMC_API const char *llmc_last_error(void);

/// The library's version, such as "0.1.0".
LLMC_API const char *llmc_version(void);

/// The targets that suit this machine, joined by commas: those of its usable
/// GPUs, or else its CPU's. Fails if it has GPUs, integrated ones aside, and
/// none can be used. The text is valid until this thread's next such call.
LLMC_API llmc_status llmc_find_native_targets(const char **targets);

//===----------------------------------------------------------------------===//
// Artifacts: the bytes of a .llmc file. Nothing here opens a device.
//===----------------------------------------------------------------------===//

typedef struct llmc_artifact llmc_artifact;

/// How a sampler picks a token. The fields act in the order they are listed.
typedef struct llmc_sampling {
  /// Divides the positive logits of tokens that were seen, and multiplies the
  /// negative ones. 1 is off.
  float repetition_penalty;
  /// Taken from the logit of each token that the sampler has picked.
  float presence_penalty;
  /// The same, once for each time that it was picked.
  float frequency_penalty;
  /// 0 picks the likeliest token.
  float temperature;
  /// Keeps this many tokens. 0 is off.
  uint32_t top_k;
  /// Keeps the fewest tokens whose probabilities add up to this. 1 is off.
  float top_p;
  /// Keeps the tokens that are at least this share as likely as the likeliest.
  float min_p;
  uint64_t seed;
} llmc_sampling;

/// A program's kernels in one form.
typedef struct llmc_image_info {
  /// "x86", "cubin", "ptx" or "hsaco".
  const char *kind;
  uint64_t bytes;
  /// As `cuDriverGetVersion` or `hipRuntimeGetVersion` counts; 0 for any.
  uint32_t min_driver;
} llmc_image_info;

/// The model, or one device's share of it, as compiled for one target.
typedef struct llmc_program_info {
  const char *target;
  uint64_t weight_bytes;
  /// In all layers. Those with a sliding window hold only the latest tokens.
  uint64_t cache_bytes_per_token;
  uint32_t kernel_count;
  /// The launches of a step of one token.
  uint32_t decode_launches;
  const llmc_image_info *images;
  size_t image_count;
} llmc_program_info;

/// One way to run the model. It takes a device for each of its slots.
typedef struct llmc_plan_info {
  /// For people: how the model is split, or "".
  const char *summary;
  uint32_t slot_count;
  /// Its run of the artifact's `programs`, and the slot that each is for.
  size_t first_program;
  size_t program_count;
  const uint32_t *program_slots;
} llmc_plan_info;

typedef struct llmc_artifact_info {
  const char *name;
  /// For people: the weights' formats and the kind of activations.
  const char *summary;
  /// The compiler's version.
  const char *producer;
  uint64_t file_bytes;
  /// Logits in a row.
  uint32_t vocabulary;
  /// The trained length, which no session's context may pass.
  uint32_t max_context;
  uint32_t default_context;
  uint32_t default_sequences;
  bool random_weights;
  bool has_text;
  /// Tokens that end a generation.
  const int32_t *stop_tokens;
  size_t stop_token_count;
  /// The publisher's defaults, with a seed of 0.
  llmc_sampling sampling;
  const llmc_program_info *programs;
  size_t program_count;
  /// The tokens that a sliding-window layer sees; 0 if there is no such layer.
  uint32_t window;
  /// A longer sequence takes other RoPE frequencies; 0 for never.
  uint32_t long_rope_after;
  const llmc_plan_info *plans;
  size_t plan_count;
} llmc_artifact_info;

/// Maps the file and checks its header. The other parts are checked when they
/// are first needed. It holds machine code: trust it like a library.
///
/// The file may be removed or replaced by a rename while it is in use. If it is
/// overwritten in place, the next call that reads it gives `LLMC_BAD_ARTIFACT`,
/// and one that is reading it just then can crash. Steps read it on a CPU only.
LLMC_API llmc_status llmc_artifact_open(const char *path,
                                        llmc_artifact **artifact);

enum { LLMC_MEMORY_ALIGNMENT = 256 };

/// The same from a file's bytes. If `release` is NULL, they are copied.
/// Otherwise they are used in place, and must start at a multiple of
/// `LLMC_MEMORY_ALIGNMENT` and stay unchanged until `release(user)`. That is
/// called when the artifact and its sessions and samplers have all been freed,
/// and not if this call fails.
LLMC_API llmc_status llmc_artifact_open_memory(const void *data, size_t size,
                                               void (*release)(void *user),
                                               void *user,
                                               llmc_artifact **artifact);
LLMC_API void llmc_artifact_free(llmc_artifact *artifact);

LLMC_API const llmc_artifact_info *
llmc_artifact_get_info(const llmc_artifact *artifact);

/// The bytes that llmc/text.h makes a tokenizer from. Fails unless `has_text`.
LLMC_API llmc_status llmc_artifact_get_text(const llmc_artifact *artifact,
                                            const void **data, size_t *size);

/// The bytes of `programs[program].images[image]`.
LLMC_API llmc_status llmc_artifact_get_image(const llmc_artifact *artifact,
                                             size_t program, size_t image,
                                             const void **data, size_t *size);

//===----------------------------------------------------------------------===//
// Sessions: a model loaded on its devices, with the cache of its sequences.
//===----------------------------------------------------------------------===//

typedef struct llmc_session llmc_session;

/// The most that a session's `threads` and `sequences` can be.
enum { LLMC_MAX_THREADS = 1024, LLMC_MAX_SEQUENCES = 65536 };

/// A field that is 0 or NULL takes its default.
typedef struct llmc_session_options {
  /// `NAME[:INDEX][+ptx]`. NAME is "cpu", "cuda", "hip" or one of the
  /// artifact's targets; INDEX numbers a GPU; "+ptx" passes over the cubins.
  /// The default is a GPU that the artifact has kernels for, or else the CPU.
  /// A model that is split takes a list with commas, one item for each slot, or
  /// one item with no INDEX for them all.
  const char *device;
  /// CPU threads, the caller's included. Default: the physical cores at hand.
  uint32_t threads;
  /// The most tokens in a sequence. Default: the artifact's.
  uint32_t context;
  /// The most sequences at once. Default: the artifact's.
  uint32_t sequences;
  /// Tokens that the cache holds. Default: a full context for each sequence.
  uint32_t cache_tokens;
  /// The most tokens in a step. Default: 512.
  uint32_t step_tokens;
  /// The most rows of logits from a step. Default: one for each sequence.
  uint32_t logit_rows;
  /// Times each launch. A GPU then uses no graphs and overlaps no kernels.
  bool profile;
} llmc_session_options;

/// One device's share of a session.
typedef struct llmc_slot_info {
  /// Such as "cuda:1", as its own process numbers it.
  const char *device;
  const char *name;
  const char *target;
  /// 0, unless the session has ranks (llmc/ranks.h).
  uint32_t rank;
  uint64_t weight_bytes;
  uint64_t cache_bytes;
  uint64_t work_bytes;
} llmc_slot_info;

/// Of several devices, the names and targets are lists, and the bytes sums.
typedef struct llmc_session_info {
  /// The options in force, with the defaults filled in; `device` is now the
  /// device's name, for people.
  llmc_session_options options;
  /// The target whose kernels run.
  const char *target;
  /// What the user should be told about the device, or "". A step can replace
  /// it with a longer text.
  const char *note;
  uint64_t weight_bytes;
  uint64_t cache_bytes;
  /// Scratch, logits and the inputs of a step.
  uint64_t work_bytes;
  const llmc_slot_info *slots;
  size_t slot_count;
} llmc_session_info;

/// Opens the devices, verifies the kernels and weights that they need, and
/// takes all the memory that the session will use. `options` may be NULL.
LLMC_API llmc_status llmc_session_create(const llmc_artifact *artifact,
                                         const llmc_session_options *options,
                                         llmc_session **session);

typedef enum llmc_activity {
  /// Creating the session, in bytes of weights.
  LLMC_LOADING = 0,
  /// `llmc_append`, in tokens.
  LLMC_APPENDING = 1,
} llmc_activity;

/// Watches a session for as long as it lasts. Any field may be 0 or NULL. The
/// callbacks run within the session's calls, one at a time and in the default
/// floating-point mode, and must not use the session.
typedef struct llmc_monitor {
  void *user;
  /// Called when an activity starts, and after each part of it. If it returns
  /// false, the call fails with `LLMC_CANCELLED`.
  bool (*progress)(void *user, llmc_activity activity, uint64_t done,
                   uint64_t total);
  /// Says which device runs, and warns of all that goes into `note`.
  void (*log)(void *user, llmc_level level, const char *message);
  /// A GPU that is waited for this long counts as hung. Default: five minutes.
  uint32_t timeout_milliseconds;
} llmc_monitor;

/// `llmc_session_create` with a copy of `monitor`, which may be NULL.
LLMC_API llmc_status llmc_session_create_monitored(
    const llmc_artifact *artifact, const llmc_session_options *options,
    const llmc_monitor *monitor, llmc_session **session);
LLMC_API void llmc_session_free(llmc_session *session);

LLMC_API const llmc_session_info *
llmc_session_get_info(const llmc_session *session);

/// Names a sequence within its session. The name of a freed one is used again.
typedef uint32_t llmc_sequence;

/// Starts an empty sequence.
LLMC_API llmc_status llmc_sequence_create(llmc_session *session,
                                          llmc_sequence *sequence);
/// Starts a sequence with the tokens of `parent`. They share those pages.
LLMC_API llmc_status llmc_sequence_fork(llmc_session *session,
                                        llmc_sequence parent,
                                        llmc_sequence *sequence);
/// Keeps the first `length` tokens. With a sliding window, going back more than
/// 64 tokens may make the sequence's next step compute all of them again.
LLMC_API llmc_status llmc_sequence_truncate(llmc_session *session,
                                            llmc_sequence sequence,
                                            uint32_t length);
/// Says that the sequence will reach `length` tokens, until it is truncated. If
/// that is beyond `long_rope_after`, it takes the long frequencies from its
/// next step on; otherwise the step that crosses that length computes it all
/// again.
LLMC_API llmc_status llmc_sequence_expect(llmc_session *session,
                                          llmc_sequence sequence,
                                          uint32_t length);
LLMC_API llmc_status llmc_sequence_get_length(const llmc_session *session,
                                              llmc_sequence sequence,
                                              uint32_t *length);
LLMC_API llmc_status llmc_sequence_free(llmc_session *session,
                                        llmc_sequence sequence);

/// One sequence's part of a step.
typedef struct llmc_input {
  llmc_sequence sequence;
  /// At least one token to add to the sequence.
  const int32_t *tokens;
  uint32_t token_count;
  /// How many of them, counted from the last, need logits. May be 0.
  uint32_t logit_count;
} llmc_input;

/// Runs the model once over the inputs, which name different sequences, and
/// waits for it. Rows of logits are numbered in the order of their tokens.
/// Unless the device fails, a step that fails changes nothing.
LLMC_API llmc_status llmc_step(llmc_session *session, const llmc_input *inputs,
                               size_t input_count);

/// Adds any number of tokens, in as many steps as it takes. Row 0 then has the
/// last token's logits. If it fails, the sequence keeps its former length.
LLMC_API llmc_status llmc_append(llmc_session *session, llmc_sequence sequence,
                                 const int32_t *tokens, size_t token_count);

/// A row of the last step: `vocabulary` finite floats, valid until the next.
LLMC_API llmc_status llmc_get_logits(llmc_session *session, uint32_t row,
                                     const float **logits);

typedef struct llmc_kernel_time {
  const char *name;
  uint64_t launches;
  double seconds;
} llmc_kernel_time;

/// The time in each kernel since the last call, valid until the next.
LLMC_API llmc_status llmc_session_take_profile(llmc_session *session,
                                               const llmc_kernel_time **times,
                                               size_t *count);

typedef struct llmc_launch {
  /// The kernel's.
  const char *name;
  /// In seconds since the session was created.
  double start;
  double seconds;
  /// The distinct bytes that it reads and writes, and its products'
  /// multiplications and additions, as the compiler counts them.
  uint64_t bytes;
  uint64_t operations;
  /// Whether those operations are on integers.
  bool is_integer;
} llmc_launch;

/// The launches of the last step or append, valid until the next. The session
/// must have been created with `profile`.
LLMC_API llmc_status llmc_session_get_launches(llmc_session *session,
                                               const llmc_launch **launches,
                                               size_t *count);

/// The most that a device does in a second; 0 if the artifact cannot measure
/// it.
typedef struct llmc_limits {
  double bytes;
  double float_operations;
  double integer_operations;
} llmc_limits;

/// Times kernels that only read memory or only multiply. It takes about a
/// second, and 1 GiB of the device's memory meanwhile. Several devices must be
/// alike, and the limits are those of one.
LLMC_API llmc_status llmc_session_measure_limits(llmc_session *session,
                                                 llmc_limits *limits);

//===----------------------------------------------------------------------===//
// Samplers: the random state and the token counts of one generation.
//===----------------------------------------------------------------------===//

typedef struct llmc_sampler llmc_sampler;

/// The same seed and logits give the same tokens on every platform.
LLMC_API llmc_status llmc_sampler_create(const llmc_artifact *artifact,
                                         const llmc_sampling *sampling,
                                         llmc_sampler **sampler);
LLMC_API void llmc_sampler_free(llmc_sampler *sampler);

/// Marks a prompt's tokens as seen, for the repetition penalty.
LLMC_API llmc_status llmc_sampler_observe(llmc_sampler *sampler,
                                          const int32_t *tokens,
                                          size_t token_count);

/// Picks a token from a row of the session's last step, and counts it.
LLMC_API llmc_status llmc_sample(llmc_sampler *sampler, llmc_session *session,
                                 uint32_t row, int32_t *token);

/// `llmc_step` and then `llmc_sample` for each row, with the same results. A
/// GPU picks the tokens within the step, and sends logits only if they are
/// asked for later. Input i has one row, from which `samplers[i]` picks
/// `tokens[i]`; or it has none, its sampler is NULL and its token is -1. The
/// samplers all differ. After `LLMC_NOT_FINITE` the step has run, but no
/// sampler has picked. The inputs may point into `tokens`.
LLMC_API llmc_status llmc_step_and_sample(llmc_session *session,
                                          const llmc_input *inputs,
                                          size_t input_count,
                                          llmc_sampler *const *samplers,
                                          int32_t *tokens);

//===----------------------------------------------------------------------===//
// Machines: the devices at hand, and what keeps them from being used.
//===----------------------------------------------------------------------===//

typedef struct llmc_machine llmc_machine;

/// What is not known is "" or 0.
typedef struct llmc_device_info {
  /// As a session's `device` names it; "" unless its driver offers it.
  const char *device;
  const char *name;
  const char *architecture;
  /// The best target for it; "" if llmc has none.
  const char *target;
  const char *driver;
  uint64_t memory_bytes;
  uint64_t free_bytes;
} llmc_device_info;

typedef struct llmc_finding {
  /// An error keeps a device from being used; a warning may.
  llmc_level level;
  /// For programs, such as "not-in-group". docs/doctor.md lists them.
  const char *code;
  const char *cause;
  /// "" if there is nothing to do.
  const char *fix;
} llmc_finding;

typedef struct llmc_machine_info {
  /// Those that the CPU has of the ones that llmc uses, joined by spaces.
  const char *cpu_features;
  /// What to compile for, once any errors are mended, joined by commas.
  const char *targets;
  /// The CPU comes first.
  const llmc_device_info *devices;
  size_t device_count;
  const llmc_finding *findings;
  size_t finding_count;
} llmc_machine_info;

/// Reads /dev and /sys under `root`, which may be NULL for "/", and asks the
/// drivers. It changes nothing, and may be used by several threads at once.
LLMC_API llmc_status llmc_machine_examine(const char *root,
                                          llmc_machine **machine);
LLMC_API void llmc_machine_free(llmc_machine *machine);

LLMC_API const llmc_machine_info *
llmc_machine_get_info(const llmc_machine *machine);

/// Fails if the artifact is damaged anywhere, or as `llmc_session_create` would
/// before it takes any memory. `options` may be NULL. `verdict` says where the
/// model would run, and is valid until this thread's next such call.
LLMC_API llmc_status llmc_machine_check(const llmc_machine *machine,
                                        const llmc_artifact *artifact,
                                        const llmc_session_options *options,
                                        const char **verdict);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif // LLMC_LLMC_H
