// The archive's bin/weir. It is static, and starts the real program with the archive's own loader
// and libraries, without changing the environment that jobs' commands inherit.
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  std::error_code error;
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) {
    std::fputs("weir: cannot find its own files, because /proc is not mounted\n", stderr);
    return 1;
  }
  const std::filesystem::path lib = self.parent_path().parent_path() / "lib";
  // The loader is called "weir", because a process is named after the file that it runs.
  std::vector<std::string> words = {lib / "weir", "--library-path", lib, "--argv0",
                                    self,         lib / "weir.bin"};
  if (argc > 0) words.insert(words.end(), argv + 1, argv + argc);
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execv(pointers[0], pointers.data());
  std::perror(
      ("weir: cannot run " + words[0] + "; keep the archive's bin and lib together").c_str());
  return 1;
}
