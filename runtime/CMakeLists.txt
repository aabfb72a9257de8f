find_package(Threads REQUIRED)

# The part of libllmc that sizes a session's memory, which `llmc plan` links too.
add_library(llmc-footprint STATIC
  core/CacheGeometry.cpp
  core/Footprint.cpp
  core/Layout.cpp
  core/PagePool.cpp
  core/PagedCache.cpp
  core/Schedule.cpp
  core/StepArrays.cpp)
target_include_directories(llmc-footprint PUBLIC include)
target_link_libraries(llmc-footprint PUBLIC llmc-schema)

# The rest as objects, which the unit tests also link.
add_library(llmc-runtime-objects OBJECT
  core/Api.cpp
  core/Artifact.cpp
  core/ArtifactInfo.cpp
  core/Batch.cpp
  core/Device.cpp
  core/Exchange.cpp
  core/Followers.cpp
  core/Logits.cpp
  core/Mapping.cpp
  core/Profiler.cpp
  core/Ranks.cpp
  core/Results.cpp
  core/Sampler.cpp
  core/Session.cpp
  core/SessionInfo.cpp
  core/Shortlist.cpp
  core/Slot.cpp
  core/Team.cpp
  core/ThreadPool.cpp
  core/Validate.cpp
  core/ValidateSlots.cpp
  devices/DeviceRequest.cpp
  devices/OpenDevice.cpp
  devices/cpu/CpuDevice.cpp
  devices/cpu/CpuFeatures.cpp
  devices/doctor/Diagnosis.cpp
  devices/doctor/Machine.cpp
  devices/doctor/Targets.cpp
  devices/gpu/CudaDriver.cpp
  devices/gpu/Driver.cpp
  devices/gpu/GpuDevice.cpp
  devices/gpu/HipDriver.cpp
  devices/gpu/Launcher.cpp
  devices/gpu/OpenCard.cpp
  devices/gpu/OpenGpu.cpp
  devices/gpu/Upload.cpp
  devices/gpu/Watchdog.cpp
  platform/ControlGroups.cpp
  platform/${CMAKE_SYSTEM_NAME}.cpp)
if(WIN32)
  target_sources(llmc-runtime-objects PRIVATE devices/doctor/WindowsSurvey.cpp)
else()
  target_sources(llmc-runtime-objects PRIVATE
    devices/doctor/linux/Access.cpp
    devices/doctor/linux/Amd.cpp
    devices/doctor/linux/Gaudi.cpp
    devices/doctor/linux/Nvidia.cpp
    devices/doctor/linux/Tree.cpp)
endif()
target_link_libraries(llmc-runtime-objects
  PUBLIC llmc-footprint Threads::Threads ${CMAKE_DL_LIBS})
# A fused multiply-add would make sampling depend on the build.
target_compile_options(llmc-runtime-objects PRIVATE -ffp-contract=off)

llmc_runtime_library(llmc-runtime NAME llmc HEADERS llmc.h ranks.h
  DESCRIPTION "Runs language models that llmc compiled"
  PARTS llmc-footprint
  NEEDS pthread ${CMAKE_DL_LIBS})

add_subdirectory(text)
if(NOT WIN32)
  add_subdirectory(mpi)
endif()

# For find_package(llmc).
include(CMakePackageConfigHelpers)
write_basic_package_version_file(llmcConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
set(destination DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/llmc COMPONENT development)
install(EXPORT llmc NAMESPACE llmc:: FILE llmcConfig.cmake ${destination})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/llmcConfigVersion.cmake ${destination})
