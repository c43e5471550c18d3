// Go-nri-runtime is the runtime's side of NRI, on the library that containerd itself uses. It has
// that many made-up containers, two to a pod, each with a variable of PADDING bytes.
//
//	go-nri-runtime SOCKET TIMEOUT CONTAINERS PADDING
//
//	Command      Answer
//	pod NAME     pod ENV...: it has taken a pod with one container through all eleven events
//
//	Event
//	ready
//	synchronised NANOSECONDS UPDATES
//	updated                             a plugin has called UpdateContainers
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/containerd/nri/pkg/adaptation"
	"github.com/containerd/nri/pkg/api"
)

func main() {
	adaptation.SetPluginRequestTimeout(must(time.ParseDuration(os.Args[2])))
	var pods []*api.PodSandbox
	var containers []*api.Container
	for i := range must(strconv.Atoi(os.Args[3])) {
		if i%2 == 0 {
			pods = append(pods, newPod(fmt.Sprint("pod-", i/2)))
		}
		container := newContainer(pods[i/2], fmt.Sprint("c", i%2))
		container.Env = append(container.Env, "PADDING="+strings.Repeat("x", must(strconv.Atoi(os.Args[4]))))
		container.State = api.ContainerState_CONTAINER_RUNNING
		containers = append(containers, container)
	}
	var calls atomic.Int64
	synchronise := func(ctx context.Context, plugin adaptation.SyncCB) error {
		start := time.Now()
		updates, err := plugin(ctx, pods, containers)
		// The first call is for the plugins that the runtime has launched itself.
		if calls.Add(1) > 1 && err == nil {
			fmt.Println("synchronised", time.Since(start).Nanoseconds(), len(updates))
		}
		return err
	}
	update := func(context.Context, []*api.ContainerUpdate) ([]*api.ContainerUpdate, error) {
		fmt.Println("updated")
		return nil, nil
	}
	runtime := must(adaptation.New("go-nri-runtime", "1", synchronise, update,
		adaptation.WithSocketPath(os.Args[1]), adaptation.WithPluginPath(os.Args[1]+".none")))
	check(runtime.Start())
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		live(runtime, newPod(strings.TrimPrefix(lines.Text(), "pod ")))
	}
}

func live(runtime *adaptation.Adaptation, pod *api.PodSandbox) {
	// As containerd does. It also waits for a plugin that has synchronised to be listed.
	defer runtime.BlockPluginSync().Unblock()
	ctx := context.Background()
	container := newContainer(pod, "main")
	ofPod := &api.StateChangeEvent{Pod: pod}
	ofContainer := &api.StateChangeEvent{Pod: pod, Container: container}
	check(runtime.RunPodSandbox(ctx, ofPod))
	created := must(runtime.CreateContainer(ctx, &api.CreateContainerRequest{Pod: pod, Container: container}))
	check(runtime.PostCreateContainer(ctx, ofContainer))
	check(runtime.StartContainer(ctx, ofContainer))
	check(runtime.PostStartContainer(ctx, ofContainer))
	must(runtime.UpdateContainer(ctx, &api.UpdateContainerRequest{Pod: pod, Container: container, LinuxResources: limits()}))
	check(runtime.PostUpdateContainer(ctx, ofContainer))
	must(runtime.StopContainer(ctx, &api.StopContainerRequest{Pod: pod, Container: container}))
	check(runtime.StopPodSandbox(ctx, ofPod))
	check(runtime.RemoveContainer(ctx, ofContainer))
	check(runtime.RemovePodSandbox(ctx, ofPod))
	line := "pod"
	for _, variable := range created.Adjust.Env {
		line += " " + variable.Key + "=" + variable.Value
	}
	fmt.Println(line)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
