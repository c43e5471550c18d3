package main

import (
	"crypto/sha256"
	"fmt"

	"github.com/containerd/nri/pkg/api"
)

// The samples have the kinds of field that containerd fills in for a pod of a Deployment.

func id(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(name))) }

func newPod(name string) *api.PodSandbox {
	uid := id(name)[:36]
	return &api.PodSandbox{
		Id: id(name), Name: name, Uid: uid, Namespace: "default",
		Labels: map[string]string{
			"app": "web", "pod-template-hash": "5d8c7b9f64", "io.kubernetes.pod.name": name,
			"io.kubernetes.pod.namespace": "default", "io.kubernetes.pod.uid": uid,
		},
		Annotations: map[string]string{"kubernetes.io/config.source": "api", "env.example.com/POD": name},
		Linux: &api.LinuxPodSandbox{
			CgroupParent: "/kubepods/burstable/pod" + uid, PodResources: limits(), Namespaces: namespaces(),
		},
	}
}

func newContainer(pod *api.PodSandbox, name string) *api.Container {
	container := &api.Container{
		Id: id(pod.Name + "/" + name), PodSandboxId: pod.Id, Name: name,
		Labels: pod.Labels, Annotations: map[string]string{},
		Args: []string{"/bin/server", "--port=8080"},
		Linux: &api.LinuxContainer{
			Resources: limits(), Namespaces: namespaces(), CgroupsPath: pod.Linux.CgroupParent + "/" + id(name),
		},
	}
	for i := range 20 {
		container.Env = append(container.Env, fmt.Sprintf("SERVICE_%d_PORT=tcp://198.51.100.%d:443", i, i))
	}
	for i := range 12 {
		container.Annotations[fmt.Sprint("io.kubernetes.cri.key-", i)] = pod.Uid
		container.Mounts = append(container.Mounts, &api.Mount{
			Type: "bind", Source: fmt.Sprint("/var/lib/kubelet/pods/", pod.Uid, "/volumes/", i),
			Destination: fmt.Sprint("/mnt/", i), Options: []string{"rbind", "rprivate", "ro"},
		})
	}
	return container
}

func limits() *api.LinuxResources {
	return &api.LinuxResources{
		Cpu:    &api.LinuxCPU{Shares: api.UInt64(102), Quota: api.Int64(50000), Period: api.UInt64(100000)},
		Memory: &api.LinuxMemory{Limit: api.Int64(256 << 20)},
	}
}

func namespaces() (all []*api.LinuxNamespace) {
	for _, kind := range []string{"pid", "ipc", "uts", "mount", "network"} {
		all = append(all, &api.LinuxNamespace{Type: kind, Path: "/proc/4242/ns/" + kind})
	}
	return all
}
