package main

import (
	"context"

	api "github.com/kubewharf/katalyst-api/pkg/protocol/evictionplugin/v1alpha1"
	core "k8s.io/api/core/v1"

	"davit.io/e2e/internal/wire"
)

// eviction chooses among the pods of low priority by their annotation example.com/evict.
type eviction struct{ named }

func marked(pods []*core.Pod, mark string) (chosen []*core.Pod) {
	for _, pod := range pods {
		low := pod.Spec.Priority == nil || *pod.Spec.Priority < 1000
		if low && pod.Annotations["example.com/evict"] == mark {
			chosen = append(chosen, pod)
		}
	}
	return chosen
}

func (eviction) GetToken(ctx context.Context, _ *api.Empty) (*api.GetTokenResponse, error) {
	defer wire.Trace(ctx)
	return &api.GetTokenResponse{Token: "bench-token"}, nil
}

func (eviction) ThresholdMet(ctx context.Context, _ *api.GetThresholdMetRequest) (*api.ThresholdMetResponse, error) {
	defer wire.Trace(ctx)
	if *calm {
		return &api.ThresholdMetResponse{}, nil
	}
	return &api.ThresholdMetResponse{
		MetType:            api.ThresholdMetType_HARD_MET,
		ThresholdValue:     0.9,
		ObservedValue:      0.95,
		ThresholdOperator:  api.ThresholdOperator_GREATER_THAN,
		EvictionScope:      "memory",
		GracePeriodSeconds: *grace,
		Condition:          &api.Condition{ConditionName: "BenchPressure", Effects: []string{"PreferNoSchedule"}, MetCondition: true},
	}, nil
}

func (eviction) GetTopEvictionPods(ctx context.Context, request *api.GetTopEvictionPodsRequest) (*api.GetTopEvictionPodsResponse, error) {
	defer wire.Trace(ctx)
	for _, record := range request.CandidateEvictionRecords {
		if record.HasPdb {
			wire.Say("budget", record.Uid, record.DisruptionsAllowed, len(record.Buckets.List))
		}
	}
	pods := marked(request.ActivePods, request.EvictionScope)
	return &api.GetTopEvictionPodsResponse{TargetPods: pods[:min(uint64(len(pods)), request.TopN)]}, nil
}

func (e eviction) GetEvictPods(ctx context.Context, request *api.GetEvictPodsRequest) (*api.GetEvictPodsResponse, error) {
	defer wire.Trace(ctx)
	response := &api.GetEvictPodsResponse{}
	for _, pod := range marked(request.ActivePods, "now") {
		response.EvictPods = append(response.EvictPods, &api.EvictPod{
			Pod:                pod,
			Reason:             "marked",
			EvictionPluginName: e.Name(),
			ForceEvict:         true,
			DeletionOptions:    &api.DeletionOptions{GracePeriodSeconds: 1},
		})
	}
	return response, nil
}
