# Only the headers of the documents' readers are needed to build. Each library is opened when a file first needs it.
pkg_check_modules(HIPPO_READERS REQUIRED libxml-2.0 libarchive uchardet)
find_path(HIPPO_CSV_HEADER csv.h REQUIRED)
target_include_directories(hippo_objects SYSTEM PRIVATE ${HIPPO_READERS_INCLUDE_DIRS} ${HIPPO_CSV_HEADER})
