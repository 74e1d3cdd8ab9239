#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "cli/command.h"
#include "cli/output.h"
#include "common/config.h"
#include "common/fd.h"
#include "common/status.h"
#include "common/text.h"
#include "coordinator/api/keys.h"

namespace weir::cli {
namespace {

// Refuses a file that the coordinator would then refuse.
absl::Status AppendTo(const std::string& path, const std::string& entry) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!file) return SystemError("--add-to: cannot open " + Quote(path));
  WEIR_ASSIGN_OR_RETURN(const std::string text, ReadConfigFile(path));
  const std::string line = (text.empty() || text.ends_with('\n') ? "" : "\n") + entry + "\n";
  WEIR_RETURN_IF_ERROR(api::Keys().Add(text + line, path));
  if (write(file.get(), line.data(), line.size()) == std::ssize(line)) return absl::OkStatus();
  return SystemError("--add-to: cannot write " + Quote(path));
}

class KeyNewCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("name", name_, "What the audit log calls it")
        .Require("--role,--roles", roles_,
                 "submit, work, read, declare or admin; for more, use commas")
        .Add("--tenant,--tenants", tenants_, "Confine it to these tenants' jobs")
        .Add("--type,--types", types_, "Confine it to jobs of these types")
        .Add("--pool,--pools", pools_, "Confine its claims to these pools")
        .Add("--add-to", file_, "The coordinator's --api-keys file; then only the key is printed")
        .Json()
        .Notes(
            R"(For example: KEY=$(weir key new acme-web --role submit,read --tenant acme --add-to keys.txt)

The entry holds only the key's hash, so the key can't be shown again. It needs no coordinator.)");
  }

  Exit Run(const Globals& globals) override {
    std::array<char, 24> bytes{};
    if (getentropy(bytes.data(), bytes.size()) != 0) return SystemError("cannot get random bytes");
    const std::string key = "weir_" + absl::BytesToHexString({bytes.data(), bytes.size()});
    std::string entry = absl::StrJoin(roles_, ",");
    if (!api::RolesIn(entry))
      return Invalid("--role: each must be submit, work, read, declare or admin");
    entry += ":" + api::HashedKey(key);
    for (const auto& [field, values] : {std::pair("name", std::vector{name_}),
                                        {"tenants", tenants_},
                                        {"types", types_},
                                        {"pools", pools_}}) {
      const std::string list = absl::StrJoin(values, ",");
      if (list.find(':') != std::string::npos) return Invalid("{}: can't have a colon", field);
      if (!values.empty()) entry += fmt::format(":{}={}", field, list);
    }
    WEIR_RETURN_IF_ERROR(api::Keys().AddEntry(entry, ""));
    WEIR_RETURN_IF_ERROR(file_ ? AppendTo(*file_, entry) : absl::OkStatus());
    if (globals.json) {
      PrintResult(nlohmann::ordered_json({{"key", key}, {"entry", entry}}).dump(), /*more=*/true);
    } else if (file_) {
      PrintLine(key);
    } else {
      PrintLine("key:   " + key);
      PrintLine("entry: " + entry);
    }
    return 0;
  }

  std::string name_;
  std::vector<std::string> roles_, tenants_, types_, pools_;
  std::optional<std::string> file_;
};

}  // namespace

std::unique_ptr<Command> NewKeyNew() { return std::make_unique<KeyNewCommand>(); }

}  // namespace weir::cli
