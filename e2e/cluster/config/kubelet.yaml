apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: "@DIR@/pki/ca.crt"}}
clusterDNS: [10.244.0.1]
clusterDomain: cluster.local
resolvConf: ""
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true # fail rather than write a machine-wide sysctl
oomScoreAdj: 0
volumePluginDir: /run/flexvolume
# Images cannot be pulled again, and the disk is shared: never collect or evict because it looks full.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
maxPods: 250
