package io.davit.proto;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.Descriptors.MethodDescriptor;
import io.davit.proto.cri.CriProto;
import io.davit.proto.deviceplugin.DevicepluginProto;
import io.davit.proto.dra.DraProto;
import io.davit.proto.drahealth.DrahealthProto;
import io.davit.proto.drahealth.v1.DrahealthV1Proto;
import io.davit.proto.eviction.EvictionProto;
import io.davit.proto.nri.NriProto;
import io.davit.proto.podresources.PodresourcesProto;
import io.davit.proto.qrm.QrmProto;
import io.davit.proto.registration.RegistrationProto;
import io.davit.proto.reporter.ReporterProto;
import io.davit.proto.ttrpc.TtrpcProto;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Go peers know these paths, numbers and types; none of them may change. */
class WireTest {
  @Test
  void everyMethodFieldAndEnumValueIsAsPinned() throws IOException {
    Stream<FileDescriptor> files =
        Stream.of(
            RegistrationProto.getDescriptor(),
            DevicepluginProto.getDescriptor(),
            EvictionProto.getDescriptor(),
            ReporterProto.getDescriptor(),
            QrmProto.getDescriptor(),
            DraProto.getDescriptor(),
            DrahealthProto.getDescriptor(),
            DrahealthV1Proto.getDescriptor(),
            PodresourcesProto.getDescriptor(),
            CriProto.getDescriptor(),
            NriProto.getDescriptor(),
            TtrpcProto.getDescriptor());

    assertThat(files.flatMap(WireTest::pins))
        .containsExactlyInAnyOrderElementsOf(
            Files.readAllLines(Path.of("src/test/resources/wire-pins.txt")));
  }

  private static Stream<String> pins(FileDescriptor file) {
    String prefix = file.getOptions().getJavaPackage().replace("io.davit.proto.", "") + ".";
    Stream<String> methods =
        file.getServices().stream().flatMap(s -> s.getMethods().stream()).map(WireTest::pin);
    Stream<String> messages =
        file.getMessageTypes().stream()
            .map(m ->
                prefix
                    + m.getName()
                    + m.getFields().stream()
                        .map(f -> " " + f.getNumber() + "=" + f.getName() + ":" + type(f))
                        .collect(joining()));
    Stream<String> enums =
        file.getEnumTypes().stream()
            .map(e ->
                prefix
                    + e.getName()
                    + e.getValues().stream()
                        .map(v -> " " + v.getNumber() + "=" + v.getName())
                        .collect(joining()));
    return Stream.concat(methods, Stream.concat(messages, enums));
  }

  private static String pin(MethodDescriptor method) {
    return "/%s/%s(%s) %s%s"
        .formatted(
            method.getService().getFullName(),
            method.getName(),
            method.getInputType().getName(),
            method.isServerStreaming() ? "stream " : "",
            method.getOutputType().getName());
  }

  private static String type(FieldDescriptor field) {
    if (field.isMapField()) {
      return field.getMessageType().getFields().stream()
          .map(WireTest::type)
          .collect(joining(",", "map<", ">"));
    }
    String element =
        switch (field.getType()) {
          case MESSAGE -> field.getMessageType().getName();
          case ENUM -> field.getEnumType().getName();
          default -> field.getType().name().toLowerCase(Locale.ROOT);
        };
    return field.isRepeated() ? "*" + element : element;
  }
}
