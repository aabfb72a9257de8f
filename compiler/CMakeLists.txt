add_subdirectory(hub)
add_subdirectory(text)
add_subdirectory(frontend)
