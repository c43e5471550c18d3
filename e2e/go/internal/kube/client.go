// Package kube makes typed clients for single API groups, which spares building all of client-go.
package kube

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"davit.io/e2e/internal/wire"
)

// Client reaches one group on the API server that kubectl would find, with no rate limit.
func Client(version schema.GroupVersion, addTypes func(*runtime.Scheme) error) *rest.RESTClient {
	scheme := runtime.NewScheme()
	wire.Check(addTypes(scheme))
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	config := wire.Must(clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig())
	config.APIPath, config.GroupVersion, config.QPS = "/apis", &version, -1
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return wire.Must(rest.RESTClientFor(config))
}
