#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace weir {

// An incremental SHA-256.
class Sha256 {
 public:
  using Sum = std::array<char, 32>;

  Sha256();

  Sha256& Add(std::string_view bytes);
  // Also starts afresh, which is cheaper than making another.
  Sum Finish();
  // As Finish.
  std::string Digest();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace weir
