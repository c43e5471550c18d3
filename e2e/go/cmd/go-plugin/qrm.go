package main

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	api "davit.io/e2e/internal/qrm"
	"davit.io/e2e/internal/wire"
)

const (
	qrmVersion = "v1alpha1"
	resource   = "cpu"
)

var (
	qrmOptions = &api.ResourcePluginOptions{PreStartRequired: true, WithTopologyAlignment: true, NeedReconcile: true}
	hints      = map[string]*api.ListOfTopologyHints{resource: {Hints: []*api.TopologyHint{
		{Nodes: []uint64{0}, Preferred: true}, {Nodes: []uint64{1}, Preferred: true}, {Nodes: []uint64{0, 1}},
	}}}
	firstCPU = &api.ResourceAllocation{ResourceAllocation: map[string]*api.ResourceAllocationInfo{resource: {
		OciPropertyName: "CpusetCpus", IsScalarResource: true, AllocatedQuantity: 1, AllocationResult: "0",
	}}}
)

func serveQRM(server *grpc.Server, _ string) *registration.PluginInfo {
	api.RegisterResourcePluginServer(server, &qrm{pods: map[string]*api.ContainerResources{}})
	return &registration.PluginInfo{Type: "ResourcePlugin", Name: resource, SupportedVersions: []string{qrmVersion}}
}

func registerQRM(dir, endpoint string) {
	host := wire.Dial(filepath.Join(dir, wire.KubeletSocket))
	defer host.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	request := &api.RegisterRequest{Version: qrmVersion, Endpoint: endpoint, ResourceName: resource, Options: qrmOptions}
	wire.Must(api.NewRegistrationClient(host).Register(ctx, request, grpc.WaitForReady(true)))
}

// qrm gives every container CPU 0. Its answers name the pod and container that they are about.
type qrm struct {
	api.UnimplementedResourcePluginServer
	mutex sync.Mutex
	pods  map[string]*api.ContainerResources
}

func (*qrm) GetResourcePluginOptions(context.Context, *api.Empty) (*api.ResourcePluginOptions, error) {
	return qrmOptions, nil
}

func (*qrm) GetTopologyHints(_ context.Context, r *api.ResourceRequest) (*api.ResourceHintsResponse, error) {
	return &api.ResourceHintsResponse{
		PodUid: r.PodUid, PodNamespace: r.PodNamespace, PodName: r.PodName, PodRole: r.PodRole, PodType: r.PodType,
		ContainerName: r.ContainerName, ContainerType: r.ContainerType, ContainerIndex: r.ContainerIndex,
		ResourceName: resource, NativeQosClass: r.NativeQosClass,
		ResourceHints: hints,
	}, nil
}

func (*qrm) GetPodTopologyHints(_ context.Context, r *api.PodResourceRequest) (*api.PodResourceHintsResponse, error) {
	return &api.PodResourceHintsResponse{
		PodUid: r.PodUid, PodNamespace: r.PodNamespace, PodName: r.PodName, PodRole: r.PodRole, PodType: r.PodType,
		ResourceName:  resource,
		ResourceHints: hints,
	}, nil
}

func (q *qrm) Allocate(_ context.Context, r *api.ResourceRequest) (*api.ResourceAllocationResponse, error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.pods[r.PodUid] == nil {
		q.pods[r.PodUid] = &api.ContainerResources{ContainerResources: map[string]*api.ResourceAllocation{}}
	}
	q.pods[r.PodUid].ContainerResources[r.ContainerName] = firstCPU
	return &api.ResourceAllocationResponse{
		PodUid: r.PodUid, PodNamespace: r.PodNamespace, PodName: r.PodName, PodRole: r.PodRole, PodType: r.PodType,
		ContainerName: r.ContainerName, ContainerType: r.ContainerType, ContainerIndex: r.ContainerIndex,
		ResourceName: resource, NativeQosClass: r.NativeQosClass,
		AllocationResult: firstCPU,
	}, nil
}

func (*qrm) AllocateForPod(_ context.Context, r *api.PodResourceRequest) (*api.PodResourceAllocationResponse, error) {
	return &api.PodResourceAllocationResponse{
		PodUid: r.PodUid, PodNamespace: r.PodNamespace, PodName: r.PodName, PodRole: r.PodRole, PodType: r.PodType,
		ResourceName:     resource,
		AllocationResult: firstCPU,
	}, nil
}

func (q *qrm) RemovePod(_ context.Context, r *api.RemovePodRequest) (*api.RemovePodResponse, error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	delete(q.pods, r.PodUid)
	return &api.RemovePodResponse{}, nil
}

func (q *qrm) GetResourcesAllocation(context.Context, *api.GetResourcesAllocationRequest) (*api.GetResourcesAllocationResponse, error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return proto.CloneOf(&api.GetResourcesAllocationResponse{PodResources: q.pods}), nil
}

func (*qrm) GetTopologyAwareResources(_ context.Context, r *api.GetTopologyAwareResourcesRequest) (*api.GetTopologyAwareResourcesResponse, error) {
	return &api.GetTopologyAwareResourcesResponse{
		PodUid: r.PodUid,
		ContainerTopologyAwareResources: &api.ContainerTopologyAwareResources{
			ContainerName:      r.ContainerName,
			AllocatedResources: map[string]*api.TopologyAwareResource{resource: {IsScalarResource: true, AggregatedQuantity: 1}},
		},
	}, nil
}

func (*qrm) GetTopologyAwareAllocatableResources(context.Context, *api.GetTopologyAwareAllocatableResourcesRequest) (*api.GetTopologyAwareAllocatableResourcesResponse, error) {
	return &api.GetTopologyAwareAllocatableResourcesResponse{
		AllocatableResources: map[string]*api.AllocatableTopologyAwareResource{resource: {IsScalarResource: true, AggregatedAllocatableQuantity: 2}},
	}, nil
}

func (*qrm) PreStartContainer(context.Context, *api.PreStartContainerRequest) (*api.PreStartContainerResponse, error) {
	return &api.PreStartContainerResponse{}, nil
}
