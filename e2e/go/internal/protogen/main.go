// Protogen writes the Go code for one .proto file into the working directory, without protoc.
//
//	protogen DIR FILE GO_PACKAGE
package main

import (
	"bytes"
	"context"
	"log"
	"os"
	"os/exec"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

func main() {
	dir, file, goPackage := os.Args[1], os.Args[2], os.Args[3]
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{ImportPaths: []string{dir}}}
	files, err := compiler.Compile(context.Background(), file)
	check(err)
	request, err := proto.Marshal(&pluginpb.CodeGeneratorRequest{
		FileToGenerate: []string{file},
		Parameter:      new("paths=source_relative,M" + file + "=" + goPackage),
		ProtoFile:      []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(files[0])},
	})
	check(err)
	for _, tool := range []string{"protoc-gen-go", "protoc-gen-go-grpc"} {
		generator := exec.Command("go", "tool", tool)
		generator.Stdin, generator.Stderr = bytes.NewReader(request), os.Stderr
		output, err := generator.Output()
		check(err)
		var response pluginpb.CodeGeneratorResponse
		check(proto.Unmarshal(output, &response))
		if response.Error != nil {
			log.Fatalf("%s: %s", tool, response.GetError())
		}
		for _, generated := range response.File {
			check(os.WriteFile(generated.GetName(), []byte(generated.GetContent()), 0o644))
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
