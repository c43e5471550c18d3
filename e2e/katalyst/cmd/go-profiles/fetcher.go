package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	config "github.com/kubewharf/katalyst-api/pkg/apis/config/v1alpha1"
	workload "github.com/kubewharf/katalyst-api/pkg/apis/workload/v1alpha1"
	"k8s.io/client-go/rest"

	"davit.io/e2e/internal/kube"
)

const (
	ttl            = 15 * time.Second
	hashAnnotation = "spd.katalyst.kubewharf.io/config.hash"
)

// fetcher looks profiles up by the method of Katalyst v0.3.0: each lookup finds the profile's entry in
// the node's cached CNC, and compares hashes under a lock that all profiles share. It leaves out
// the original's logging, metrics, checkpoints and needless allocations.
type fetcher struct {
	node              string
	configs, profiles *rest.RESTClient

	cncMutex sync.Mutex
	cnc      *config.CustomNodeConfig
	cncRead  time.Time

	refreshMutex sync.Mutex
	entries      sync.Map // of key to *entry
}

type key struct{ namespace, name string }

type entry struct {
	profile  *workload.ServiceProfileDescriptor
	lastUsed atomic.Int64
	fetched  time.Time
}

func newFetcher(node string) *fetcher {
	return &fetcher{
		node:     node,
		configs:  kube.Client(config.SchemeGroupVersion, config.AddToScheme),
		profiles: kube.Client(workload.SchemeGroupVersion, workload.AddToScheme),
	}
}

func (f *fetcher) lookup(ctx context.Context, k key) (*workload.ServiceProfileDescriptor, error) {
	now := time.Now()
	found, cached := f.entries.Load(k)
	if !cached {
		found, _ = f.entries.LoadOrStore(k, &entry{})
	}
	e := found.(*entry)
	e.lastUsed.Store(now.UnixNano())
	hash, err := f.targetHash(ctx, k, now)
	if err != nil {
		return nil, err
	}

	f.refreshMutex.Lock()
	defer f.refreshMutex.Unlock()
	profile := e.profile
	if (profile == nil || profile.Annotations[hashAnnotation] != hash) && now.Sub(e.fetched) >= ttl {
		e.fetched, profile = now, &workload.ServiceProfileDescriptor{}
		request := f.profiles.Get().Namespace(k.namespace).Resource(workload.ResourceNameServiceProfileDescriptors).Name(k.name)
		if err := request.Param("resourceVersion", "0").Do(ctx).Into(profile); err != nil {
			return nil, err
		}
		e.profile = profile
	}
	return profile, nil
}

func (f *fetcher) targetHash(ctx context.Context, k key, now time.Time) (string, error) {
	cnc, err := f.currentCNC(ctx, now)
	if err != nil {
		return "", err
	}
	targets := cnc.Status.ServiceProfileConfigList
	for i := range targets {
		if targets[i].ConfigName == k.name && targets[i].ConfigNamespace == k.namespace {
			return targets[i].Hash, nil
		}
	}
	return "", nil
}

func (f *fetcher) currentCNC(ctx context.Context, now time.Time) (*config.CustomNodeConfig, error) {
	f.cncMutex.Lock()
	defer f.cncMutex.Unlock()
	if now.Sub(f.cncRead) >= ttl {
		cnc := &config.CustomNodeConfig{}
		request := f.configs.Get().Resource(config.ResourceNameCustomNodeConfigs).Name(f.node)
		if err := request.Param("resourceVersion", "0").Do(ctx).Into(cnc); err != nil {
			return nil, err
		}
		f.cnc, f.cncRead = cnc, now
	}
	return f.cnc, nil
}
