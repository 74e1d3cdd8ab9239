#include <fmt/format.h>

#include <set>
#include <utility>

#include "absl/strings/str_split.h"
#include "tests/e2e/curl.h"
#include "tests/e2e/e2e.h"
#include "tests/e2e/methods.h"
#include "tests/harness/raw_call.h"
#include "weir/v1/workers.grpc.pb.h"

namespace weir::test {
namespace {

using Roles = std::set<std::string>;

const Words kRoles = {"submit", "work", "read", "declare", "admin"};

std::string KeyOf(const std::string& role) { return "secret-key-for-" + role + "-role"; }

// Who may call what, beside admin.
const std::map<std::string, Roles> kRpcs = {
    {"/weir.v1.Jobs/Submit", {"submit"}},
    {"/weir.v1.Jobs/SubmitStream", {"submit"}},
    {"/weir.v1.Admin/Declare", {"submit", "work", "declare"}},
    {"/weir.v1.Jobs/Call", {"submit"}},
    {"/weir.v1.Jobs/Cancel", {"submit"}},
    {"/weir.v1.Jobs/Retry", {"submit"}},
    {"/weir.v1.Jobs/SendSignal", {"submit"}},
    {"/weir.v1.Jobs/ReadOutput", {"submit", "read", "work"}},
    {"/weir.v1.Jobs/GetOutputUrl", {"submit", "read"}},
    {"/weir.v1.Jobs/Wait", {"submit", "read"}},
    {"/weir.v1.Jobs/Explain", {"submit", "read"}},
    {"/weir.v1.Jobs/ListKeys", {"submit", "read"}},
    {"/weir.v1.Jobs/Get", {"submit", "read", "work"}},
    {"/weir.v1.Jobs/ListOutcomes", {"submit", "read", "work"}},
    {"/weir.v1.Jobs/GetFeatures", {"submit", "read", "work"}},
    {"/weir.v1.Jobs/GetLog", {"submit", "read"}},
    {"/weir.v1.Jobs/List", {"read"}},
    {"/weir.v1.Jobs/Count", {"submit", "read"}},
    {"/weir.v1.Jobs/Watch", {"submit", "read"}},
    {"/weir.v1.Admin/ListAudit", {"read"}},
    {"/weir.v1.Workers/Work", {"work"}},
    {"/weir.v1.Workers/Leave", {"work"}},
    {"/weir.v1.Workers/Save", {"work"}},
    {"/weir.v1.Permits/Hold", {"work"}},
    {"/weir.v1.Permits/ExplainHold", {"work"}},
    {"/weir.v1.Admin/Stats", {"read"}},
    {"/weir.v1.Admin/GetPool", {"read"}},
    {"/weir.v1.Admin/GetHistory", {"read"}},
    {"/weir.v1.Admin/GetCoordinator", {"read"}},
    {"/weir.v1.Admin/SetPool", {}},
    {"/weir.v1.Admin/ResetPool", {}},
    {"/weir.v1.Admin/SetPaused", {}},
    {"/weir.v1.Admin/Release", {}},
    {"/weir.v1.Admin/ListSchedules", {"read"}},
    {"/weir.v1.Admin/SetSchedule", {}},
    {"/weir.v1.Admin/ControlSchedule", {}},
    {"/weir.v1.Admin/StepDown", {}},
    {"/weir.v1.Admin/Backup", {}},
    {"/weir.v1.Admin/Purge", {}},
    {"/weir.v1.Jobs/Delete", {"submit"}},
    {"/weir.v1.Blobs/Upload", {"submit", "work"}},
    {"/weir.v1.Blobs/Download", {"submit", "work", "read"}},
};
const Roles kOpenRoutes = {"/", "/healthz", "/readyz"};

class Security : public EndToEnd {
 protected:
  Process& StartWithKeys() {
    std::string keys;
    for (const std::string& role : kRoles) keys += role + ":" + KeyOf(role) + "\n";
    return fleet.StartCoordinator(
        "", {}, {"--api-keys", fleet.Write("keys", keys), "--log-level", "debug"});
  }

  Output WeirAs(const std::string& role, const Words& arguments) {
    return fleet.Weir(arguments + Words{"--api-key", KeyOf(role)});
  }

  // NAME.pem and NAME.key, which are their own authority.
  void MakeCertificate(const std::string& name) {
    ASSERT_EQ(fleet
                  .StartScript(fmt::format(
                      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "
                      "/CN={0} "
                      "-addext subjectAltName=IP:127.0.0.1 -keyout {0}.key -out {0}.pem",
                      name))
                  .Wait(),
              0);
  }
  Words Identity(const std::string& name) const {
    return {"--tls-cert", fleet.Path(name + ".pem"), "--tls-key", fleet.Path(name + ".key")};
  }
  Words Trusting(const std::string& name) const { return {"--tls-ca", fleet.Path(name + ".pem")}; }
};

TEST_F(Security, EveryRpcNeedsOneOfItsRoles) {
  StartWithKeys();
  for (const auto* method : AllMethods()) {
    const std::string path = PathOf(*method);
    ASSERT_TRUE(kRpcs.contains(path)) << "say who may call " << path;
    EXPECT_TRUE(absl::IsUnauthenticated(RawCall(fleet.address(), path, ""))) << path;
    EXPECT_TRUE(absl::IsUnauthenticated(
        RawCall(fleet.address(), path, "", {{"x-api-key", KeyOf("guest")}})))
        << path;
    for (const std::string& role : kRoles) {
      for (const auto& header : {std::pair<std::string, std::string>("x-api-key", KeyOf(role)),
                                 {"authorization", "Bearer " + KeyOf(role)}}) {
        const absl::Status status = RawCall(fleet.address(), path, "", {header});
        EXPECT_EQ(absl::IsPermissionDenied(status),
                  role != "admin" && !kRpcs.at(path).contains(role))
            << role << " " << path;
        EXPECT_FALSE(absl::IsUnauthenticated(status) || absl::IsUnimplemented(status)) << path;
      }
    }
  }
  EXPECT_TRUE(RawCall(fleet.address(), "/grpc.health.v1.Health/Check", "").ok());
  EXPECT_THAT(fleet.coordinator().err(), Not(HasSubstr("secret-key")));
}

TEST_F(Security, EveryRouteButTheProbesAndThePageNeedsOneOfItsRoles) {
  StartWithKeys();
  // The answer to an unknown route lists the known ones.
  const std::string listing = Curl(fleet.url() + "/unknown").body;
  const Words words = absl::StrSplit(listing.substr(listing.find("GET")), absl::ByAnyChar(" ,"));
  std::map<std::string, Roles> routes;
  for (const std::string& word : words) {
    if (word.starts_with('/') && !word.starts_with("/weir.")) routes[word] = {"read"};
  }
  ASSERT_TRUE(routes.contains("/metrics")) << listing;
  routes.at("/blobs/JOB_ID/BLOB_ID") = kRpcs.at("/weir.v1.Blobs/Download");
  routes.at("/jobs/ID/output") = kRpcs.at("/weir.v1.Jobs/ReadOutput");
  routes.insert(kRpcs.begin(), kRpcs.end());

  for (const auto& [path, allowed] : routes) {
    const auto status = [&, path = path](const std::string& header) {
      const Words flags = {"--header", header};
      return (kRpcs.contains(path) ? Post(fleet.url() + path, "{}", flags)
                                   : Curl(fleet.url() + path, flags))
          .status;
    };
    if (kOnlyGrpc.contains(path.substr(path.rfind('/') + 1))) {
      EXPECT_EQ(status("X-API-Key: " + KeyOf("admin")), 404) << path;
    } else if (kOpenRoutes.contains(path)) {
      EXPECT_EQ(status("X-API-Key:"), 200) << path;
    } else {
      EXPECT_EQ(status("X-API-Key:"), 401) << path;
      EXPECT_EQ(status("Authorization: Bearer " + KeyOf("guest")), 401) << path;
      EXPECT_NE(status("authorization: bearer " + KeyOf("admin")), 401) << path;
      for (const std::string& role : kRoles) {
        const int code = status("X-API-Key: " + KeyOf(role));
        EXPECT_EQ(code == 403, role != "admin" && !allowed.contains(role)) << role << " " << path;
        EXPECT_NE(code, 401) << role << " " << path;
      }
    }
  }
  EXPECT_THAT(
      Curl(fleet.url() + "/admin/health-detailed", {"-H", "X-API-Key: " + KeyOf("read")}).body,
      Not(HasSubstr("secret-key")));
}

TEST_F(Security, AFleetWorksWithTheLeastRolesAndOnlyAnAdminForces) {
  StartWithKeys();
  fleet.StartWorker("t", {"cat"}, {}, {"WEIR_API_KEY=" + KeyOf("work") + "\n"});
  EXPECT_EQ(WeirAs("submit", {"submit", "t", "--raw", "hi", "--wait"}).out, "hi");
  EXPECT_THAT(WeirAs("submit", {"cancel", "1", "--force"}), FailsWith("needs the role admin"));
  EXPECT_EQ(WeirAs("admin", {"cancel", "1", "--force"}).code, 0);
  EXPECT_THAT(fleet.Weir({"stats"}), FailsWith("set WEIR_API_KEY"));
  EXPECT_THAT(WeirAs("read", {"worker", "--type", "fetch"}),
              FailsWith("with the role work or admin"));
  EXPECT_THAT(fleet.Weir({"stats", "--api-key", "two\nlines"}), FailsWith("printable ASCII"));
  Process& help = fleet.Start({"stats", "--help"}, {"WEIR_API_KEY=" + KeyOf("read")});
  help.Wait();
  EXPECT_THAT(help.out(), Not(HasSubstr("secret-key")));
}

TEST_F(Security, KeysRotateWithoutARestartAndAnEmptiedFileOpensNothing) {
  Process& coordinator = StartWithKeys();
  Process& worker = fleet.StartWorker("t", {"cat"}, {"--api-key", KeyOf("work")});
  fleet.Write("keys", "");
  coordinator.Await("API keys refused");
  EXPECT_THAT(fleet.Weir({"stats"}), FailsWith("needs an API key"));

  fleet.Write("keys",
              "\xEF\xBB\xBF# the new ones\r\n\r\nRead,Submit:" + KeyOf("new") + "  # ops\r\n");
  coordinator.Await("API keys reloaded");
  EXPECT_EQ(WeirAs("new", {"stats"}).code, 0);
  EXPECT_THAT(WeirAs("read", {"stats"}), FailsWith("does not know this API key"));
  EXPECT_EQ(worker.Wait(), 1);
}

TEST_F(Security, RemovingAKeyEndsItsBackup) {
  Process& coordinator = StartWithKeys();
  Endpoint endpoint(fleet.address());
  endpoint.api_key = KeyOf("admin");
  const Client client(endpoint);
  // Far more than gRPC sends ahead of its reader.
  for (const std::string& number : Names("", 100))
    Must(client.Submit(RawJob("t", number + std::string(1'000'000, 'x'))));

  bool removed = false;
  const absl::Status status = client.Backup([&](std::string_view /*piece*/) {
    if (!std::exchange(removed, true)) {
      fleet.Write("keys", "admin:" + KeyOf("new"));
      coordinator.Await("API keys reloaded");
    }
    return absl::OkStatus();
  });
  EXPECT_TRUE(absl::IsUnauthenticated(status)) << status;
}

TEST_F(Security, BadKeysAreNamedByLineAndNeverShown) {
  for (const auto& [text, error] : std::map<std::string, std::string>{
           {"\nsecret-key-with-no-role", "keys:2: write ROLE[,ROLE...]:KEY"},
           {"root:secret-key-for-nobody", "keys:1: write ROLE[,ROLE...]:KEY"},
           {"read:secret-key", "keys:1: a key must be 16 to 512"},
           {"admin:${secret-key-variable}", "keys:1: a key must be"},
           {"admin:'secret-key-in-quotes'", "with no quotes"},
           {"admin:secret-key-the-first,read:secret-key-the-second", "a space before"},
           {"admin:secret-key-with-a#comment", "a space before"},
           {"# none yet\n", "keys has no keys"}}) {
    const Output output = fleet.Weir({"coordinator", "--data", fleet.Path("data"), "--listen",
                                      "127.0.0.1:0", "--api-keys", fleet.Write("keys", text)});
    EXPECT_THAT(output, FailsWith(error));
    EXPECT_THAT(output.err, Not(HasSubstr("secret-key")));
  }
}

TEST_F(Security, ListeningBeyondLoopbackNeedsALock) {
  const Words start = {"coordinator", "--data", fleet.Path("data")};
  for (const char* address : {"0.0.0.0:0", "[::]:0"}) {
    EXPECT_THAT(fleet.Weir(start + Words{"--listen", address}),
                FailsWith("--tls-client-ca, or --insecure"));
    EXPECT_THAT(fleet.Weir(start + Words{"--listen", "127.0.0.1:0", "--http", address}),
                FailsWith("--http: anyone"));
  }
  // The guard comes before the data folder, so getting as far as that opens no port.
  const Words past_the_guard = {"coordinator", "--data", "/dev/null/data", "--listen", "0.0.0.0:0"};
  MakeCertificate("own");
  const Words mutual = Identity("own") + Words{"--tls-client-ca", fleet.Path("own.pem")};
  for (const Words& lock : {Words{"--insecure"},
                            mutual,
                            {"--api-keys", fleet.Write("keys", "read:" + KeyOf("read"))}}) {
    EXPECT_THAT(fleet.Weir(past_the_guard + lock), FailsWith("cannot create the data folder"));
  }
  EXPECT_THAT(fleet.Weir(past_the_guard + Identity("own")), FailsWith("--listen: anyone"));
  EXPECT_THAT(fleet.Weir(past_the_guard + mutual + Words{"--http", "0.0.0.0:0"}),
              FailsWith("--http: anyone"));
}

TEST_F(Security, TlsCoversBothPortsAndTakesUpARenewedCertificate) {
  MakeCertificate("old");
  MakeCertificate("new");
  const auto install = [&](const std::string& name) {
    for (const std::string ending : {".key", ".pem"})
      fleet.Write("live" + ending, fleet.Read(name + ending));
  };
  const auto works = [&](const std::string& authority) {
    return std::pair(
        fleet.Weir(Words{"list"} + Trusting(authority)).code == 0,
        Curl(fleet.url() + "/healthz", {"--cacert", fleet.Path(authority + ".pem")}).status == 200);
  };
  install("old");
  fleet.StartCoordinator("", {}, Identity("live"));
  fleet.StartWorker("t", {"cat"}, Trusting("old"));
  EXPECT_EQ(works("old"), std::pair(true, true));
  EXPECT_THAT(fleet.Weir({"list"}), FailsWith("if it uses TLS, give --tls-ca"));
  EXPECT_THAT(fleet.Weir(Words{"list"} + Trusting("new")), FailsWith("the TLS handshake failed"));

  install("new");
  Eventually("the new one is served", [&] { return works("new") == std::pair(true, true); });
  EXPECT_EQ(works("old"), std::pair(false, false));
  EXPECT_EQ(
      fleet.Weir(Words{"submit", "t", "--raw", "same stream", "--wait"} + Trusting("new")).out,
      "same stream");
}

TEST_F(Security, HalfARenewalLeavesTheOldCertificateInForce) {
  for (const char* name : {"live", "old", "new"}) MakeCertificate(name);
  for (const std::string ending : {".key", ".pem"})
    fleet.Write("live" + ending, fleet.Read("old" + ending));
  Process& coordinator = fleet.StartCoordinator(
      "", {}, Identity("live") + Words{"--tls-client-ca", fleet.Path("old.pem")});
  Process& worker = fleet.StartWorker("t", {"cat"}, Trusting("old") + Identity("live"));
  const Words job =
      Words{"submit", "t", "--raw", "x", "--wait"} + Trusting("old") + Identity("old");
  for (const auto& [text, error] :
       {std::pair<std::string, std::string>("", "is not a PEM certificate"),
        {fleet.Read("new.pem"), "is not the unencrypted PEM key"}}) {
    fleet.Write("live.pem", text);
    coordinator.Await(error);
    worker.Await(error);
    EXPECT_EQ(fleet.Weir(job).out, "x");
  }
}

TEST_F(Security, AnEmptyNameForTheKeysFileIsNotTakenForNoKeys) {
  EXPECT_THAT(fleet.Weir({"coordinator", "--data", "/dev/null/data", "--api-keys", ""}),
              FailsWith("--api-keys: the name of the file is empty"));
}

TEST_F(Security, MutualTlsAdmitsOnlyItsAuthoritysCertificates) {
  for (const char* name : {"server", "friend", "stranger"}) MakeCertificate(name);
  fleet.StartCoordinator("", {},
                         Identity("server") + Words{"--tls-client-ca", fleet.Path("friend.pem")});
  const Words list = Words{"list"} + Trusting("server");
  EXPECT_EQ(fleet.Weir(list + Identity("friend")).out, "no jobs\n");
  EXPECT_THAT(fleet.Weir(list), FailsWith("cannot reach"));
  EXPECT_THAT(fleet.Weir(list + Identity("stranger")), FailsWith("cannot reach"));
  EXPECT_THAT(fleet.Weir(list + Words{"--tls-cert", fleet.Path("friend.pem"), "--tls-key",
                                      fleet.Path("stranger.key")}),
              FailsWith("is not the unencrypted PEM key of"));
  EXPECT_THAT(fleet.Weir(Words{"list"} + Trusting("missing")), FailsWith("No such file"));
}

TEST_F(Security, AWorkerCannotFinishAnothersGrant) {
  fleet.StartCoordinator();
  fleet.StartWorker("t", upstream.Command());
  fleet.Submit("t", "job");
  upstream.AwaitActive(1);

  grpc::ClientContext context;
  const auto stream = v1::Workers::NewStub(NewChannel(fleet.address()))->Work(&context);
  v1::WorkRequest request;
  request.mutable_hello()->set_instance("other-instance");
  request.mutable_hello()->set_slots(1);
  request.mutable_hello()->add_types("t");
  request.mutable_hello()->add_held(1);
  request.add_acks()->set_token(1);
  request.mutable_acks(0)->set_ending(v1::Attempt::SUCCEEDED);
  stream->Write(request);
  for (v1::WorkResponse response; response.confirmed().empty();)
    ASSERT_TRUE(stream->Read(&response));
  EXPECT_EQ(Must(fleet.client().Get(1)).state(), v1::Job::RUNNING);
  // Knowing an instance is what lets a stream speak for it.
  EXPECT_THAT(Must(fleet.client().Stats()).DebugString(), Not(HasSubstr("other-instance")));
  context.TryCancel();
}

}  // namespace
}  // namespace weir::test
