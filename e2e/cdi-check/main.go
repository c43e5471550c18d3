// Command cdi-check loads a directory of CDI files as a container runtime does, applies the named
// devices to an empty OCI runtime spec, and prints the result as JSON.
//
//	cdi-check DIRECTORY VENDOR/CLASS=DEVICE...
//
// It fails if any file is invalid, or declares a higher cdiVersion than its content needs.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"tags.cncf.io/container-device-interface/pkg/cdi"
	specs "tags.cncf.io/container-device-interface/specs-go"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: cdi-check DIRECTORY VENDOR/CLASS=DEVICE...")
		os.Exit(2)
	}
	if err := check(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "cdi-check:", err)
		os.Exit(1)
	}
}

func check(directory string, devices []string) error {
	cache, err := cdi.NewCache(cdi.WithSpecDirs(directory), cdi.WithAutoRefresh(false))
	if err != nil {
		return err
	}
	if err := errors.Join(cache.Refresh(), checkVersions(cache)); err != nil {
		return err
	}
	container := &oci.Spec{Process: &oci.Process{}}
	if _, err := cache.InjectDevices(container, devices...); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(container)
}

func checkVersions(cache *cdi.Cache) error {
	for _, vendor := range cache.ListVendors() {
		for _, spec := range cache.GetVendorSpecs(vendor) {
			lowest, err := specs.MinimumRequiredVersion(spec.Spec)
			if err != nil {
				return err
			}
			if spec.Version != lowest {
				return fmt.Errorf("%s declares %s, but %s would do", spec.GetPath(), spec.Version, lowest)
			}
		}
	}
	return nil
}
