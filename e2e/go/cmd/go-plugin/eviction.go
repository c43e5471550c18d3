package main

import (
	"context"

	api "github.com/kubewharf/katalyst-api/pkg/protocol/evictionplugin/v1alpha1"
	"google.golang.org/grpc"
	core "k8s.io/api/core/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

func serveEviction(server *grpc.Server, name string) *registration.PluginInfo {
	api.RegisterEvictionPluginServer(server, eviction{name})
	return &registration.PluginInfo{Type: "EvictionPlugin", Name: name, SupportedVersions: api.SupportedVersions[:]}
}

// eviction chooses among the pods of low priority by their annotation example.com/evict.
type eviction struct{ name string }

func marked(pods []*core.Pod, mark string) (chosen []*core.Pod) {
	for _, pod := range pods {
		low := pod.Spec.Priority == nil || *pod.Spec.Priority < 1000
		if low && pod.Annotations["example.com/evict"] == mark {
			chosen = append(chosen, pod)
		}
	}
	return chosen
}

func (eviction) GetToken(context.Context, *api.Empty) (*api.GetTokenResponse, error) {
	return &api.GetTokenResponse{Token: "bench-token"}, nil
}

func (eviction) ThresholdMet(context.Context, *api.Empty) (*api.ThresholdMetResponse, error) {
	if *calm {
		return &api.ThresholdMetResponse{}, nil
	}
	return &api.ThresholdMetResponse{
		MetType:           api.ThresholdMetType_HARD_MET,
		ThresholdValue:    0.9,
		ObservedValue:     0.95,
		ThresholdOperator: api.ThresholdOperator_GREATER_THAN,
		EvictionScope:     "memory",
		Condition:         &api.Condition{ConditionName: "BenchPressure", Effects: []string{"PreferNoSchedule"}, MetCondition: true},
	}, nil
}

func (eviction) GetTopEvictionPods(_ context.Context, request *api.GetTopEvictionPodsRequest) (*api.GetTopEvictionPodsResponse, error) {
	pods := marked(request.ActivePods, request.EvictionScope)
	return &api.GetTopEvictionPodsResponse{TargetPods: pods[:min(uint64(len(pods)), request.TopN)]}, nil
}

func (e eviction) GetEvictPods(_ context.Context, request *api.GetEvictPodsRequest) (*api.GetEvictPodsResponse, error) {
	response := &api.GetEvictPodsResponse{}
	for _, pod := range marked(request.ActivePods, "now") {
		response.EvictPods = append(response.EvictPods, &api.EvictPod{
			Pod:                pod,
			Reason:             "marked",
			EvictionPluginName: e.name,
			ForceEvict:         true,
			DeletionOptions:    &api.DeletionOptions{GracePeriodSeconds: 1},
		})
	}
	return response, nil
}
