// The C API: handles in, and exceptions out as statuses.

#include "llmc/llmc.h"
#include "llmc/ranks.h"

#include "runtime/core/ArtifactInfo.h"
#include "runtime/core/Guard.h"
#include "runtime/core/Sampler.h"
#include "runtime/core/Session.h"
#include "runtime/devices/doctor/Machine.h"

using namespace llmc::runtime;

struct llmc_artifact {
  std::shared_ptr<const Artifact> file;
  ArtifactInfo info{*file};
};

struct llmc_session : Session {
  using Session::Session;
};

struct llmc_sampler {
  std::shared_ptr<const Artifact> file;
  Sampler sampler;
};

struct llmc_machine : Machine {
  using Machine::Machine;
};

namespace {

/// An artifact in the caller's memory.
struct BorrowedArtifact : Artifact {
  using Artifact::Artifact;
  ~BorrowedArtifact() {
    if (release)
      release(user);
  }

  void (*release)(void *user) = nullptr;
  void *user = nullptr;
};

template <typename Struct>
Struct orZeros(const Struct *given) {
  return given ? *given : Struct{};
}

void handOut(Bytes bytes, const void **data, size_t *size) {
  *data = bytes.data();
  *size = bytes.size();
}

} // namespace

const char *llmc_last_error() { return lastError.data(); }

const char *llmc_version() { return LLMC_VERSION; }

llmc_status llmc_find_native_targets(const char **targets) {
  return guard({targets}, [&] {
    thread_local std::string found;
    found = findNativeTargets();
    *targets = found.c_str();
  });
}

llmc_status llmc_artifact_open(const char *path, llmc_artifact **artifact) {
  return guard({path, artifact}, [&] {
    *artifact = new llmc_artifact{std::make_shared<Artifact>(path)};
  });
}

llmc_status llmc_artifact_open_memory(const void *data, size_t size,
                                      void (*release)(void *user), void *user,
                                      llmc_artifact **artifact) {
  return guard({data, artifact}, [&] {
    if (release && reinterpret_cast<uintptr_t>(data) % LLMC_MEMORY_ALIGNMENT)
      fail(LLMC_INVALID_ARGUMENT,
           "an artifact that is used in place must start at a multiple of ",
           int{LLMC_MEMORY_ALIGNMENT},
           " bytes; align it, or pass no `release` to have it copied");
    auto file = std::make_shared<BorrowedArtifact>(
        Bytes(static_cast<const std::byte *>(data), size), /*copies=*/!release);
    *artifact = new llmc_artifact{file};
    file->release = release;
    file->user = user;
  });
}

void llmc_artifact_free(llmc_artifact *artifact) { delete artifact; }

const llmc_artifact_info *
llmc_artifact_get_info(const llmc_artifact *artifact) {
  return artifact ? &artifact->info.get() : nullptr;
}

llmc_status llmc_artifact_get_text(const llmc_artifact *artifact,
                                   const void **data, size_t *size) {
  return guard({artifact, data, size}, [&] {
    const Artifact &file = *artifact->file;
    if (!artifact->info.get().has_text)
      fail(LLMC_INVALID_ARGUMENT, file.path(),
           " has no tokenizer, so it takes token ids only");
    handOut(file.read(file.model().text_segment()), data, size);
  });
}

llmc_status llmc_artifact_get_image(const llmc_artifact *artifact,
                                    size_t program, size_t image,
                                    const void **data, size_t *size) {
  return guard({artifact, data, size}, [&] {
    auto programs = artifact->file->programs();
    if (program >= programs.size() ||
        image >= programs[program]->images()->size())
      fail(LLMC_INVALID_ARGUMENT, "there is no image ", image, " of program ",
           program);
    uint32_t segment = programs[program]->images()->Get(image)->segment();
    handOut(artifact->file->read(segment), data, size);
  });
}

llmc_status llmc_session_create(const llmc_artifact *artifact,
                                const llmc_session_options *options,
                                llmc_session **session) {
  return llmc_session_create_monitored(artifact, options, nullptr, session);
}

llmc_status llmc_session_create_monitored(const llmc_artifact *artifact,
                                          const llmc_session_options *options,
                                          const llmc_monitor *monitor,
                                          llmc_session **session) {
  return guard({artifact, session}, [&] {
    *session = new llmc_session(artifact->file, orZeros(options),
                                Host(orZeros(monitor)));
  });
}

llmc_status llmc_session_lead(const llmc_artifact *artifact,
                              const llmc_session_options *options,
                              const llmc_monitor *monitor,
                              const llmc_transport *transport,
                              llmc_session **session) {
  return guard({artifact, transport, session}, [&] {
    *session = new llmc_session(artifact->file, orZeros(options),
                                Host(orZeros(monitor)), Ranks(*transport));
  });
}

llmc_status llmc_session_follow(const llmc_artifact *artifact,
                                const llmc_session_options *options,
                                const llmc_monitor *monitor,
                                const llmc_transport *transport) {
  return guard({artifact, transport}, [&] {
    follow(*artifact->file, withThreads(orZeros(options)),
           Host(orZeros(monitor)), Ranks(*transport));
  });
}

void llmc_session_free(llmc_session *session) { delete session; }

const llmc_session_info *llmc_session_get_info(const llmc_session *session) {
  return session ? &session->info() : nullptr;
}

llmc_status llmc_sequence_create(llmc_session *session,
                                 llmc_sequence *sequence) {
  return guard({session, sequence},
               [&] { *sequence = session->sequences().create(); });
}

llmc_status llmc_sequence_fork(llmc_session *session, llmc_sequence parent,
                               llmc_sequence *sequence) {
  return guard({session, sequence},
               [&] { *sequence = session->sequences().fork(parent); });
}

llmc_status llmc_sequence_truncate(llmc_session *session,
                                   llmc_sequence sequence, uint32_t length) {
  return guard({session},
               [&] { session->sequences().truncate(sequence, length); });
}

llmc_status llmc_sequence_expect(llmc_session *session, llmc_sequence sequence,
                                 uint32_t length) {
  return guard({session},
               [&] { session->sequences().expect(sequence, length); });
}

llmc_status llmc_sequence_get_length(const llmc_session *session,
                                     llmc_sequence sequence, uint32_t *length) {
  return guard({session, length},
               [&] { *length = session->sequences().length(sequence); });
}

llmc_status llmc_sequence_free(llmc_session *session, llmc_sequence sequence) {
  return guard({session}, [&] { session->sequences().free(sequence); });
}

llmc_status llmc_step(llmc_session *session, const llmc_input *inputs,
                      size_t inputCount) {
  return guard({session, inputs}, [&] { session->step({inputs, inputCount}); });
}

llmc_status llmc_append(llmc_session *session, llmc_sequence sequence,
                        const int32_t *tokens, size_t tokenCount) {
  return guard({session, tokens},
               [&] { session->append(sequence, {tokens, tokenCount}); });
}

llmc_status llmc_get_logits(llmc_session *session, uint32_t row,
                            const float **logits) {
  return guard({session, logits},
               [&] { *logits = session->logits(row).data(); });
}

llmc_status llmc_session_take_profile(llmc_session *session,
                                      const llmc_kernel_time **times,
                                      size_t *count) {
  return guard({session, times, count}, [&] {
    std::span<const llmc_kernel_time> profile = session->profile().takeTotals();
    *times = profile.data();
    *count = profile.size();
  });
}

llmc_status llmc_session_get_launches(llmc_session *session,
                                      const llmc_launch **launches,
                                      size_t *count) {
  return guard({session, launches, count}, [&] {
    std::span<const llmc_launch> recorded = session->profile().launches();
    *launches = recorded.data();
    *count = recorded.size();
  });
}

llmc_status llmc_session_measure_limits(llmc_session *session,
                                        llmc_limits *limits) {
  return guard({session, limits}, [&] { *limits = session->measureLimits(); });
}

llmc_status llmc_sampler_create(const llmc_artifact *artifact,
                                const llmc_sampling *sampling,
                                llmc_sampler **sampler) {
  return guard({artifact, sampling, sampler}, [&] {
    *sampler = new llmc_sampler{
        artifact->file, Sampler(*sampling, artifact->info.get().vocabulary)};
  });
}

void llmc_sampler_free(llmc_sampler *sampler) { delete sampler; }

llmc_status llmc_sampler_observe(llmc_sampler *sampler, const int32_t *tokens,
                                 size_t tokenCount) {
  return guard({sampler, tokens}, [&] {
    std::span prompt(tokens, tokenCount);
    checkTokens(prompt, sampler->file->model());
    for (int32_t token : prompt)
      sampler->sampler.observe(token);
  });
}

llmc_status llmc_sample(llmc_sampler *sampler, llmc_session *session,
                        uint32_t row, int32_t *token) {
  return guard({sampler, session, token},
               [&] { *token = sampler->sampler.sample(session->logits(row)); });
}

llmc_status llmc_step_and_sample(llmc_session *session,
                                 const llmc_input *inputs, size_t inputCount,
                                 llmc_sampler *const *samplers,
                                 int32_t *tokens) {
  return guard({session, inputs, samplers, tokens}, [&] {
    std::vector<Sampler *> unwrapped;
    unwrapped.reserve(inputCount);
    for (llmc_sampler *handle : std::span(samplers, inputCount))
      unwrapped.push_back(handle ? &handle->sampler : nullptr);
    session->stepAndSample({inputs, inputCount}, unwrapped,
                           {tokens, inputCount});
  });
}

llmc_status llmc_machine_examine(const char *root, llmc_machine **machine) {
  return guard({machine},
               [&] { *machine = new llmc_machine(root ? root : "/"); });
}

void llmc_machine_free(llmc_machine *machine) { delete machine; }

const llmc_machine_info *llmc_machine_get_info(const llmc_machine *machine) {
  return machine ? &machine->info() : nullptr;
}

llmc_status llmc_machine_check(const llmc_machine *machine,
                               const llmc_artifact *artifact,
                               const llmc_session_options *options,
                               const char **verdict) {
  return guard({machine, artifact, verdict}, [&] {
    thread_local std::string text;
    text = machine->check(artifact->file, orZeros(options));
    *verdict = text.c_str();
  });
}
