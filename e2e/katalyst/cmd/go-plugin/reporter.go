package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	node "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	api "github.com/kubewharf/katalyst-api/pkg/protocol/reporterplugin/v1alpha1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"davit.io/e2e/internal/wire"
)

// A property takes about 128 bytes of JSON.
const propertiesPerKiB = 8

var reporters []*reporter

func newReporter(name named) *reporter {
	plugin := &reporter{named: name}
	plugin.change(1, 0)
	reporters = append(reporters, plugin)
	if *every > 0 {
		go func() {
			for range time.Tick(*every) {
				plugin.change(1, 0)
			}
		}()
	}
	return plugin
}

// reporter reports node properties, of which the first counts the changes.
type reporter struct {
	named
	changing   sync.Mutex
	changes    int
	properties []*node.Property
	report     wire.Latest[api.GetReportContentResponse]
}

func (r *reporter) change(kib, position int) {
	r.changing.Lock()
	defer r.changing.Unlock()
	for i := len(r.properties); i < kib*propertiesPerKiB; i++ {
		r.properties = append(r.properties, r.property(i, i))
	}
	if position == 0 {
		r.properties[0] = &node.Property{PropertyName: r.Name() + ".changes", PropertyValues: []string{strconv.Itoa(r.changes)}}
	} else {
		r.properties[position] = r.property(position, kib*propertiesPerKiB+r.changes)
	}
	r.changes++
	r.report.Set(&api.GetReportContentResponse{Content: []*api.ReportContent{{
		GroupVersionKind: &meta.GroupVersionKind{Group: node.GroupName, Version: "v1alpha1", Kind: "CustomNodeResource"},
		Field: []*api.ReportField{{
			FieldType: api.FieldType_Spec,
			FieldName: "NodeResourceProperties",
			Value:     wire.Must(json.Marshal(r.properties[:kib*propertiesPerKiB])),
		}},
	}}})
}

func (r *reporter) property(position, value int) *node.Property {
	return &node.Property{
		PropertyName:   fmt.Sprintf("%s.%06d", r.Name(), position),
		PropertyValues: []string{fmt.Sprintf("%032d", value), fmt.Sprintf("%032d", position+1)},
	}
}

func (r *reporter) GetReportContent(ctx context.Context, _ *api.Empty) (*api.GetReportContentResponse, error) {
	defer wire.Trace(ctx)
	report, _ := r.report.Get()
	return report, nil
}

func (r *reporter) ListAndWatchReportContent(_ *api.Empty, stream api.ReporterPlugin_ListAndWatchReportContentServer) error {
	wire.Trace(stream.Context())
	return r.report.Stream(stream)
}
