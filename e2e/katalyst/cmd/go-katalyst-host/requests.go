package main

// Sample requests. The argument is a size.

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	eviction "github.com/kubewharf/katalyst-api/pkg/protocol/evictionplugin/v1alpha1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	qrm "k8s.io/kubelet/pkg/apis/resourceplugin/v1alpha1"

	"davit.io/e2e/internal/wire"
)

// A running pod with two containers, as a real API server returned it.
//
//go:embed pod.json
var podJSON []byte

const podUID = "00000000-0000-4000-8000-000000000000"

// pods marks the first three for eviction: one now, one under memory pressure, and one that its
// priority protects.
func pods(size string) []*core.Pod {
	var compact bytes.Buffer
	wire.Check(json.Compact(&compact, podJSON))
	var template core.Pod
	wire.Check(json.Unmarshal(compact.Bytes(), &template))
	all := make([]*core.Pod, wire.Number(size))
	for i := range all {
		all[i] = template.DeepCopy()
		all[i].Name = "pod-" + strconv.Itoa(i)
		all[i].UID = types.UID(fmt.Sprintf("%s%012d", podUID[:24], i))
	}
	for i, mark := range []string{"now", "memory", "now"} {
		all[i].Annotations["example.com/evict"] = mark
	}
	all[2].Spec.Priority = new(int32(1000))
	return all
}

func evictPods(size string) any { return &eviction.GetEvictPodsRequest{ActivePods: pods(size)} }

func thresholdPods(size string) any { return &eviction.GetThresholdMetRequest{ActivePods: pods(size)} }

func topPods(size string) any {
	return &eviction.GetTopEvictionPodsRequest{ActivePods: pods(size), TopN: 1, EvictionScope: "memory"}
}

// metadata makes half of a request's labels and annotations.
func metadata(kind, size string) map[string]string {
	entries := map[string]string{}
	for i := range wire.Number(size) / 2 {
		entries[fmt.Sprintf("example.com/%s-%d", kind, i)] = fmt.Sprintf("value-%010d", i)
	}
	return entries
}

// annotations asks for CPUs of the pod's own, so that the answer holds hints.
func annotations(size string) map[string]string {
	entries := metadata("annotation", size)
	delete(entries, "example.com/annotation-0")
	entries[consts.PodAnnotationQoSLevelKey] = consts.PodAnnotationQoSLevelDedicatedCores
	return entries
}

func containerRequest(size string) any {
	return &qrm.ResourceRequest{
		PodUid: podUID, PodNamespace: "shop", PodName: "pod-0", PodRole: "web", PodType: "online",
		ContainerName: "app", ContainerType: qrm.ContainerType_MAIN, NativeQosClass: "Guaranteed",
		ResourceName: "cpu", ResourceRequests: map[string]float64{"cpu": 1},
		Labels: metadata("label", size), Annotations: annotations(size),
	}
}

func podRequest(size string) any {
	return &qrm.PodResourceRequest{
		PodUid: podUID, PodNamespace: "shop", PodName: "pod-0", PodRole: "web", PodType: "online",
		ResourceName: "cpu", ResourceRequests: map[string]float64{"cpu": 1},
		Labels: metadata("label", size), Annotations: annotations(size),
	}
}

func preStartContainer(string) any {
	return &qrm.PreStartContainerRequest{PodUid: podUID, PodNamespace: "shop", PodName: "pod-0", ContainerName: "app"}
}

func containerTopology(string) any {
	return &qrm.GetTopologyAwareResourcesRequest{PodUid: podUID, ContainerName: "app"}
}

func removePod(string) any { return &qrm.RemovePodRequest{PodUid: podUID} }
