// Go-katalyst-host hosts eviction, reporter and QRM plugins, as Katalyst would. Package host has its
// commands.
package main

import (
	"context"
	"sync/atomic"
	"time"

	katalyst "github.com/kubewharf/katalyst-api/pkg/plugins/registration"
	eviction "github.com/kubewharf/katalyst-api/pkg/protocol/evictionplugin/v1alpha1"
	reporter "github.com/kubewharf/katalyst-api/pkg/protocol/reporterplugin/v1alpha1"
	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
	qrm "k8s.io/kubelet/pkg/apis/resourceplugin/v1alpha1"

	"davit.io/e2e/internal/host"
	"davit.io/e2e/internal/wire"
)

// Katalyst has no constants for these.
const (
	evictionService = "/evictionplugin.v1alpha1.EvictionPlugin/"
	reporterService = "/reporterplugin.v1alpha1.ReporterPlugin/"
	qrmService      = "/resourceplugin.v1alpha1.ResourcePlugin/"
)

func main() {
	(&host.Host{Kinds: kinds, AddRegistrar: func(server *grpc.Server, h *host.Host) {
		qrm.RegisterRegistrationServer(server, registrar{h})
	}}).Run()
}

var kinds = map[string]host.Kind{
	katalyst.EvictionPlugin: {Version: eviction.Version, Methods: []host.Method{
		host.Unary[eviction.GetTokenResponse](evictionService+"GetToken", host.Empty),
		host.Unary[eviction.GetEvictPodsResponse](evictionService+"GetEvictPods", evictPods),
		host.Unary[eviction.ThresholdMetResponse](evictionService+"ThresholdMet", thresholdPods),
		host.Unary[eviction.GetTopEvictionPodsResponse](evictionService+"GetTopEvictionPods", topPods),
	}, Begin: func(p *host.Plugin) error { return p.Ask("GetToken", &eviction.GetTokenResponse{}) }},

	katalyst.ReporterPlugin: {Version: reporter.Version, Methods: []host.Method{
		host.Streaming[reporter.GetReportContentResponse](reporterService + "ListAndWatchReportContent"),
		host.Unary[reporter.GetReportContentResponse](reporterService+"GetReportContent", host.Empty),
	}, Begin: beginReports},

	registration.ResourcePlugin: {Version: qrm.Version, Methods: []host.Method{
		host.Unary[qrm.ResourcePluginOptions](qrmService+"GetResourcePluginOptions", host.Empty),
		host.Unary[qrm.ResourceHintsResponse](qrmService+"GetTopologyHints", containerRequest),
		host.Unary[qrm.PodResourceHintsResponse](qrmService+"GetPodTopologyHints", podRequest),
		host.Unary[qrm.ResourceAllocationResponse](qrmService+"Allocate", containerRequest),
		host.Unary[qrm.PodResourceAllocationResponse](qrmService+"AllocateForPod", podRequest),
		host.Unary[qrm.PreStartContainerResponse](qrmService+"PreStartContainer", preStartContainer),
		host.Unary[qrm.GetResourcesAllocationResponse](qrmService+"GetResourcesAllocation", host.Empty),
		host.Unary[qrm.GetTopologyAwareResourcesResponse](qrmService+"GetTopologyAwareResources", containerTopology),
		host.Unary[qrm.GetTopologyAwareAllocatableResourcesResponse](qrmService+"GetTopologyAwareAllocatableResources", host.Empty),
		host.Unary[qrm.RemovePodResponse](qrmService+"RemovePod", removePod),
	}, Begin: func(p *host.Plugin) error { return p.Ask("GetResourcePluginOptions", &qrm.ResourcePluginOptions{}) }},
}

type registrar struct{ host *host.Host }

func (q registrar) Register(_ context.Context, r *qrm.RegisterRequest) (*qrm.Empty, error) {
	return &qrm.Empty{}, q.host.RegisterDirect(registration.ResourcePlugin, r.ResourceName, r.Version, r.Endpoint)
}

// What the stream last brought.
var reportCache atomic.Pointer[reporter.GetReportContentResponse]

func beginReports(p *host.Plugin) error {
	return host.Follow(p, "ListAndWatchReportContent", func(report *reporter.GetReportContentResponse) {
		reportCache.Store(report)
		wire.Say("report", time.Now().UnixNano(), report.Size())
	})
}
