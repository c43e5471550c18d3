package main

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	"google.golang.org/grpc"
	api "k8s.io/kubelet/pkg/apis/resourceplugin/v1alpha1"

	"davit.io/e2e/internal/wire"
)

const resource = "cpu"

var (
	qrmOptions   = &api.ResourcePluginOptions{PreStartRequired: true, WithTopologyAlignment: true, NeedReconcile: true}
	noPreference = map[string]*api.ListOfTopologyHints{resource: nil}
	numaHints    = map[string]*api.ListOfTopologyHints{resource: {Hints: []*api.TopologyHint{
		{Nodes: []uint64{0}, Preferred: true}, {Nodes: []uint64{1}, Preferred: true}, {Nodes: []uint64{0, 1}},
	}}}
	firstCPU = &api.ResourceAllocation{ResourceAllocation: map[string]*api.ResourceAllocationInfo{resource: {
		OciPropertyName: "CpusetCpus", IsScalarResource: true, AllocatedQuantity: 1, AllocationResult: "0",
	}}}
)

func registerQRM(dir, endpoint string) {
	host := wire.Dial(filepath.Join(dir, wire.KubeletSocket))
	defer host.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	request := &api.RegisterRequest{Version: api.Version, Endpoint: endpoint, ResourceName: resource, Options: qrmOptions}
	wire.Must(api.NewRegistrationClient(host).Register(ctx, request, grpc.WaitForReady(true)))
}

// qrm gives every container CPU 0. As Katalyst's CPU plugin does, it has hints only for a
// dedicated_cores pod, fails the hints call for an aliased resource, and allocates nothing to an
// init container.
type qrm struct {
	named
	api.UnimplementedResourcePluginServer
	mutex sync.Mutex
	pods  map[string]*api.ContainerResources
}

func hints(annotations map[string]string) map[string]*api.ListOfTopologyHints {
	if annotations[consts.PodAnnotationQoSLevelKey] == consts.PodAnnotationQoSLevelDedicatedCores {
		if *single {
			return map[string]*api.ListOfTopologyHints{resource: {Hints: numaHints[resource].Hints[:1]}}
		}
		return numaHints
	}
	return noPreference
}

func (*qrm) ResourceName() string { return resource }

func (*qrm) GetResourcePluginOptions(ctx context.Context, _ *api.Empty) (*api.ResourcePluginOptions, error) {
	defer wire.Trace(ctx)
	return qrmOptions, nil
}

func (*qrm) GetTopologyHints(ctx context.Context, r *api.ResourceRequest) (*api.ResourceHintsResponse, error) {
	defer wire.Trace(ctx)
	if _, own := r.ResourceRequests[resource]; !own {
		return nil, fmt.Errorf("no hints for %v", r.ResourceRequests)
	}
	return &api.ResourceHintsResponse{
		PodUid: r.PodUid, PodNamespace: r.PodNamespace, PodName: r.PodName, PodRole: r.PodRole, PodType: r.PodType,
		ContainerName: r.ContainerName, ContainerType: r.ContainerType, ContainerIndex: r.ContainerIndex,
		ResourceName: resource, NativeQosClass: r.NativeQosClass,
		ResourceHints: hints(r.Annotations),
	}, nil
}

func (*qrm) GetPodTopologyHints(ctx context.Context, r *api.PodResourceRequest) (*api.PodResourceHintsResponse, error) {
	defer wire.Trace(ctx)
	return &api.PodResourceHintsResponse{
		PodUid: r.PodUid, PodNamespace: r.PodNamespace, PodName: r.PodName, PodRole: r.PodRole, PodType: r.PodType,
		ResourceName:  resource,
		ResourceHints: hints(r.Annotations),
	}, nil
}

func (q *qrm) Allocate(ctx context.Context, r *api.ResourceRequest) (*api.ResourceAllocationResponse, error) {
	defer wire.Trace(ctx)
	var granted *api.ResourceAllocation
	if r.ContainerType != api.ContainerType_INIT {
		granted = firstCPU
		q.remember(r.PodUid, r.ContainerName)
	}
	return &api.ResourceAllocationResponse{
		PodUid: r.PodUid, PodNamespace: r.PodNamespace, PodName: r.PodName, PodRole: r.PodRole, PodType: r.PodType,
		ContainerName: r.ContainerName, ContainerType: r.ContainerType, ContainerIndex: r.ContainerIndex,
		ResourceName: resource, NativeQosClass: r.NativeQosClass,
		AllocationResult: granted,
	}, nil
}

// remember replaces the pod's entry, since an answer that is being sent may hold the old one.
func (q *qrm) remember(pod, container string) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	containers := map[string]*api.ResourceAllocation{container: firstCPU}
	maps.Copy(containers, q.pods[pod].GetContainerResources())
	q.pods[pod] = &api.ContainerResources{ContainerResources: containers}
}

func (*qrm) AllocateForPod(ctx context.Context, r *api.PodResourceRequest) (*api.PodResourceAllocationResponse, error) {
	defer wire.Trace(ctx)
	return &api.PodResourceAllocationResponse{
		PodUid: r.PodUid, PodNamespace: r.PodNamespace, PodName: r.PodName, PodRole: r.PodRole, PodType: r.PodType,
		ResourceName:     resource,
		AllocationResult: firstCPU,
	}, nil
}

func (q *qrm) RemovePod(ctx context.Context, r *api.RemovePodRequest) (*api.RemovePodResponse, error) {
	defer wire.Trace(ctx)
	q.mutex.Lock()
	defer q.mutex.Unlock()
	delete(q.pods, r.PodUid)
	return &api.RemovePodResponse{}, nil
}

func (q *qrm) GetResourcesAllocation(ctx context.Context, _ *api.GetResourcesAllocationRequest) (*api.GetResourcesAllocationResponse, error) {
	defer wire.Trace(ctx)
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return &api.GetResourcesAllocationResponse{PodResources: maps.Clone(q.pods)}, nil
}

func (*qrm) GetTopologyAwareResources(ctx context.Context, r *api.GetTopologyAwareResourcesRequest) (*api.GetTopologyAwareResourcesResponse, error) {
	defer wire.Trace(ctx)
	return &api.GetTopologyAwareResourcesResponse{
		PodUid: r.PodUid,
		ContainerTopologyAwareResources: &api.ContainerTopologyAwareResources{
			ContainerName:      r.ContainerName,
			AllocatedResources: map[string]*api.TopologyAwareResource{resource: {IsScalarResource: true, AggregatedQuantity: 1}},
		},
	}, nil
}

func (*qrm) GetTopologyAwareAllocatableResources(ctx context.Context, _ *api.GetTopologyAwareAllocatableResourcesRequest) (*api.GetTopologyAwareAllocatableResourcesResponse, error) {
	defer wire.Trace(ctx)
	return &api.GetTopologyAwareAllocatableResourcesResponse{
		AllocatableResources: map[string]*api.AllocatableTopologyAwareResource{resource: {IsScalarResource: true, AggregatedAllocatableQuantity: 2}},
	}, nil
}

func (*qrm) PreStartContainer(ctx context.Context, _ *api.PreStartContainerRequest) (*api.PreStartContainerResponse, error) {
	defer wire.Trace(ctx)
	return &api.PreStartContainerResponse{}, nil
}
