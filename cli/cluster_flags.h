#pragma once

#include "cli/command.h"
#include "common/config.h"
#include "coordinator/cluster/etcd.h"

namespace weir::cli {

inline void DeclareEtcdFlags(Flags& flags, cluster::EtcdOptions& options) {
  options.user = ProcessEnvironment("WEIR_ETCD_USER").value_or("");
  flags
      .Add("--etcd", options.urls,
           "The URLs of a cluster's etcd, with commas; WEIR_ETCD_USER may be NAME:PASSWORD")
      .Add("--etcd-prefix", options.prefix, "Where in etcd the cluster is")
      .Add("--etcd-ca", options.tls.ca, "A PEM file of the authorities for etcd's certificates")
      .Add("--etcd-cert", options.tls.cert, "A PEM certificate to show etcd")
      .Add("--etcd-key", options.tls.key, "Its PEM key");
}

}  // namespace weir::cli
