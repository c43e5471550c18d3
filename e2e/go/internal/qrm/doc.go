// Package qrm is the QRM protocol, generated from Davit's own definition. Katalyst publishes it
// only in a fork of k8s.io/kubelet, which cannot be used beside the current module.
package qrm

//go:generate go run ../protogen ../../../../proto/src/main/protobuf/davit qrm.proto davit.io/e2e/internal/qrm
