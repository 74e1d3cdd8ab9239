#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "coordinator/cluster/etcd.h"
#include "weir/endpoint.h"
#include "weir/v1/config.pb.h"

namespace weir {

// A running coordinator: the store, the core, the commit loop that joins them, and the services.
class Coordinator {
 public:
  struct Options {
    std::string data_folder;
    std::string config_file;  // May be empty.
    std::string listen = "127.0.0.1:7430";
    // By default 127.0.0.1:7431, or a free port if that is taken.
    std::string http;
    // The base of callback URLs and links to output. By default WEIR_PUBLIC_URL, or else `http`.
    std::string public_url;
    // Where to serve KEDA's scaler. May be empty.
    std::string scaler;
    // API keys, beside any in WEIR_API_KEYS. May be empty.
    std::string keys_file;
    // With a `ca`, gRPC callers need certificates.
    TlsFiles tls;
    // Allows listening beyond loopback with nothing to keep strangers out.
    bool insecure = false;

    // With URLs, it is one replica of a cluster.
    cluster::EtcdOptions etcd;
    std::string advertise;
    std::string peer_ca;  // By default `tls.ca`, or else `tls.cert`.
  };

  // Returns once everything stored is restored and the port is open. A replica returns as a
  // standby.
  static absl::StatusOr<std::unique_ptr<Coordinator>> Start(const Options& options);
  // A planned stop: first it promises every worker `restart_grace`.
  ~Coordinator();

  const std::string& address() const;
  const std::string& url() const;
  std::shared_ptr<const v1::Config> config() const;
  // Reads the config and the keys again, as it also does whenever they change.
  void Reload();

 private:
  struct Parts;
  explicit Coordinator(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace weir
