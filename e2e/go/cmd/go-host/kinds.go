package main

import (
	"sync/atomic"
	"time"

	eviction "github.com/kubewharf/katalyst-api/pkg/protocol/evictionplugin/v1alpha1"
	reporter "github.com/kubewharf/katalyst-api/pkg/protocol/reporterplugin/v1alpha1"
	device "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	health "k8s.io/kubelet/pkg/apis/dra-health/v1alpha1"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"davit.io/e2e/internal/qrm"
	"davit.io/e2e/internal/wire"
)

// kind is a plugin type: its version, its RPCs in an order that makes sense, and the calls that a
// host makes on registering one.
type kind struct {
	version string
	methods []method
	begin   func(*plugin) error
}

// katalyst-api has no constants for these.
const (
	evictionService = "/evictionplugin.v1alpha1.EvictionPlugin/"
	reporterService = "/reporterplugin.v1alpha1.ReporterPlugin/"
)

var registrationMethods = []method{
	unary[registration.PluginInfo](registration.Registration_GetInfo_FullMethodName, empty),
	unary[registration.RegistrationStatusResponse](registration.Registration_NotifyRegistrationStatus_FullMethodName, accepted),
}

var kinds = map[string]kind{
	registration.DevicePlugin: {device.Version, []method{
		unary[device.DevicePluginOptions](device.DevicePlugin_GetDevicePluginOptions_FullMethodName, empty),
		streaming[device.ListAndWatchResponse](device.DevicePlugin_ListAndWatch_FullMethodName),
		unary[device.PreferredAllocationResponse](device.DevicePlugin_GetPreferredAllocation_FullMethodName, preferDevices),
		unary[device.AllocateResponse](device.DevicePlugin_Allocate_FullMethodName, allocateDevices),
		unary[device.PreStartContainerResponse](device.DevicePlugin_PreStartContainer_FullMethodName, preStartDevices),
	}, beginDevices},

	"EvictionPlugin": {eviction.Version, []method{
		unary[eviction.GetTokenResponse](evictionService+"GetToken", empty),
		unary[eviction.GetEvictPodsResponse](evictionService+"GetEvictPods", evictPods),
		unary[eviction.ThresholdMetResponse](evictionService+"ThresholdMet", empty),
		unary[eviction.GetTopEvictionPodsResponse](evictionService+"GetTopEvictionPods", topPods),
	}, func(p *plugin) error { return p.ask("GetToken", &eviction.GetTokenResponse{}) }},

	"ReporterPlugin": {reporter.Version, []method{
		streaming[reporter.GetReportContentResponse](reporterService + "ListAndWatchReportContent"),
		unary[reporter.GetReportContentResponse](reporterService+"GetReportContent", empty),
	}, beginReports},

	"ResourcePlugin": {"v1alpha1", []method{
		unary[qrm.ResourcePluginOptions](qrm.ResourcePlugin_GetResourcePluginOptions_FullMethodName, empty),
		unary[qrm.ResourceHintsResponse](qrm.ResourcePlugin_GetTopologyHints_FullMethodName, containerRequest),
		unary[qrm.PodResourceHintsResponse](qrm.ResourcePlugin_GetPodTopologyHints_FullMethodName, podRequest),
		unary[qrm.ResourceAllocationResponse](qrm.ResourcePlugin_Allocate_FullMethodName, containerRequest),
		unary[qrm.PodResourceAllocationResponse](qrm.ResourcePlugin_AllocateForPod_FullMethodName, podRequest),
		unary[qrm.PreStartContainerResponse](qrm.ResourcePlugin_PreStartContainer_FullMethodName, preStartContainer),
		unary[qrm.GetResourcesAllocationResponse](qrm.ResourcePlugin_GetResourcesAllocation_FullMethodName, empty),
		unary[qrm.GetTopologyAwareResourcesResponse](qrm.ResourcePlugin_GetTopologyAwareResources_FullMethodName, containerTopology),
		unary[qrm.GetTopologyAwareAllocatableResourcesResponse](qrm.ResourcePlugin_GetTopologyAwareAllocatableResources_FullMethodName, empty),
		unary[qrm.RemovePodResponse](qrm.ResourcePlugin_RemovePod_FullMethodName, removePod),
	}, func(p *plugin) error { return p.ask("GetResourcePluginOptions", &qrm.ResourcePluginOptions{}) }},

	registration.DRAPlugin: {dra.DRAPluginService, []method{
		streaming[health.NodeWatchResourcesResponse](health.DRAResourceHealth_NodeWatchResources_FullMethodName),
		unary[dra.NodePrepareResourcesResponse](dra.DRAPlugin_NodePrepareResources_FullMethodName, prepareClaim),
		unary[dra.NodeUnprepareResourcesResponse](dra.DRAPlugin_NodeUnprepareResources_FullMethodName, unprepareClaim),
	}, func(*plugin) error { return nil }},
}

// What the streams last brought.
var (
	deviceList  atomic.Pointer[device.ListAndWatchResponse]
	reportCache atomic.Pointer[reporter.GetReportContentResponse]
)

func beginDevices(p *plugin) error {
	if err := p.ask("GetDevicePluginOptions", &device.DevicePluginOptions{}); err != nil {
		return err
	}
	return follow(p, "ListAndWatch", func(message *wire.Raw) {
		received := time.Now()
		var list device.ListAndWatchResponse
		wire.Check(message.Decode(&list))
		deviceList.Store(&list)
		decoded, unhealthy := time.Now(), 0
		for _, offered := range list.Devices {
			if offered.Health != device.Healthy {
				unhealthy++
			}
		}
		wire.Say("list", received.UnixNano(), decoded.UnixNano(), len(list.Devices), unhealthy)
	})
}

func beginReports(p *plugin) error {
	return follow(p, "ListAndWatchReportContent", func(report *reporter.GetReportContentResponse) {
		reportCache.Store(report)
		wire.Say("report", time.Now().UnixNano(), report.Size())
	})
}
