package io.davit.testkit;

import com.google.protobuf.Message;
import com.google.protobuf.TextFormat;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.text.Errors;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.dra.DRAPluginGrpc;
import io.davit.proto.drahealth.DRAResourceHealthGrpc;
import io.davit.proto.podresources.PodResourcesListerGrpc;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.registration.PluginInfo;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.reporter.ReporterPluginGrpc;
import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.ClientCalls;
import java.io.InputStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The calls behind one {@link Inspection}. Every request is empty. */
final class Inspector {
  private static final int MAX_LISTED = 20;

  private final ComponentRuntime runtime;
  private final Path socket;
  private final Duration timeout;
  private final List<ManagedChannel> channels = new ArrayList<>();
  private final List<String> details = new ArrayList<>();
  private String summary = "";

  Inspector(ComponentRuntime runtime, Path socket, Duration timeout) {
    this.runtime = runtime;
    this.socket = socket;
    this.timeout = timeout;
  }

  Inspection inspect() {
    if (Sockets.isDead(socket)) {
      return new Inspection(socket, false, "stale: no process listens", details);
    }
    if (socket.getFileName().toString().startsWith(".")) {
      details.add("hosts ignore this socket, since its name starts with a dot");
    }
    try {
      identify(dial(socket));
      return new Inspection(socket, true, summary, details);
    } catch (StatusRuntimeException | IllegalArgumentException e) {
      String failure =
          e instanceof StatusRuntimeException rpc
                  && rpc.getStatus().getCode() == Status.Code.DEADLINE_EXCEEDED
              ? "no answer within " + Errors.describe(timeout)
              : "fails: " + Errors.describe(e);
      return new Inspection(
          socket, false, summary.isEmpty() ? failure : summary + "; " + failure, details);
    } finally {
      channels.forEach(ManagedChannel::shutdownNow);
    }
  }

  private void identify(ManagedChannel channel) {
    Optional<PluginInfo> info = ask(channel, RegistrationGrpc.getGetInfoMethod());
    if (info.isPresent()) {
      registered(info.get(), channel);
    } else if (devices(channel)) {
      summary = "DevicePlugin that registers through kubelet.sock";
    } else if (resources(channel)) {
      summary = "ResourcePlugin that registers through kubelet.sock";
    } else if (pods(channel)) {
      summary = "the kubelet's pod-resources service";
    } else if (ask(channel, DRAPluginGrpc.getNodePrepareResourcesMethod()).isPresent()) {
      summary = "the service of a DRAPlugin";
    } else {
      // Asking would put a failed registration in the host's log and metrics.
      summary =
          socket.endsWith("kubelet.sock")
              ? "a gRPC server; by its name, where plugins register"
              : "a gRPC server with no service that Davit knows";
    }
  }

  private void registered(PluginInfo info, ManagedChannel own) {
    summary = info.getType() + " " + info.getName() + " " + info.getSupportedVersionsList();
    ManagedChannel channel = own;
    if (!info.getEndpoint().isEmpty()) {
      details.add("endpoint " + info.getEndpoint());
      channel = dial(Path.of(info.getEndpoint()));
    }
    boolean served =
        switch (info.getType()) {
          case "DevicePlugin" -> devices(channel);
          case PluginType.REPORTER -> report(channel);
          case PluginType.QRM -> resources(channel);
          case "DRAPlugin" -> draDevices(channel);
          default -> true;
        };
    if (!served) {
      throw Status.UNIMPLEMENTED.withDescription("it lacks that service").asRuntimeException();
    }
  }

  private boolean devices(ManagedChannel channel) {
    var options = ask(channel, DevicePluginGrpc.getGetDevicePluginOptionsMethod());
    if (options.isEmpty()) {
      return false;
    }
    options(options.get());
    var list = ask(channel, DevicePluginGrpc.getListAndWatchMethod());
    list.ifPresent(found ->
        list(
            "devices",
            found.getDevicesList().stream()
                .map(device -> device.getID() + " " + device.getHealth())));
    return list.isPresent();
  }

  /** A driver's devices are in its ResourceSlices; the socket shows them only through health. */
  private boolean draDevices(ManagedChannel channel) {
    ask(channel, DRAResourceHealthGrpc.getNodeWatchResourcesMethod())
        .ifPresent(health ->
            list(
                "devices",
                health.getDevicesList().stream()
                    .map(one ->
                        "%s/%s %s"
                            .formatted(
                                one.getDevice().getPoolName(),
                                one.getDevice().getDeviceName(),
                                one.getHealth()))));
    return true;
  }

  private boolean report(ManagedChannel channel) {
    var report = ask(channel, ReporterPluginGrpc.getGetReportContentMethod());
    report.ifPresent(found ->
        list(
            "fields",
            found.getContentList().stream()
                .flatMap(content -> content.getFieldList().stream())
                .map(field -> field.getFieldName() + " " + field.getValue().toStringUtf8())));
    return report.isPresent();
  }

  private boolean resources(ManagedChannel channel) {
    var options = ask(channel, ResourcePluginGrpc.getGetResourcePluginOptionsMethod());
    if (options.isEmpty()) {
      return false;
    }
    options(options.get());
    ask(channel, ResourcePluginGrpc.getGetTopologyAwareAllocatableResourcesMethod())
        .ifPresent(found ->
            list(
                "allocatable resources",
                new TreeMap<>(found.getAllocatableResourcesMap())
                    .entrySet().stream()
                        .map(entry ->
                            entry.getKey()
                                + " "
                                + entry.getValue().getAggregatedAllocatableQuantity())));
    return true;
  }

  private boolean pods(ManagedChannel channel) {
    var pods = ask(channel, PodResourcesListerGrpc.getListMethod());
    pods.ifPresent(found ->
        list(
            "pods",
            found.getPodResourcesList().stream()
                .map(pod -> pod.getNamespace() + "/" + pod.getName())));
    return pods.isPresent();
  }

  private void options(Message options) {
    String text = TextFormat.printer().printToString(options).strip().replace("\n", " ");
    if (!text.isEmpty()) {
      details.add("options " + text);
    }
  }

  private void list(String what, Stream<String> items) {
    List<String> all = items.toList();
    details.add(what + ": " + all.size());
    all.stream().limit(MAX_LISTED).forEach(item -> details.add("  " + item));
    if (all.size() > MAX_LISTED) {
      details.add("  and " + (all.size() - MAX_LISTED) + " more");
    }
  }

  /** The first answer to an empty request; absent if the server does not have the method. */
  private <Q, R> Optional<R> ask(ManagedChannel channel, MethodDescriptor<Q, R> method) {
    try {
      Iterator<R> answers =
          ClientCalls.blockingServerStreamingCall(
              channel,
              method,
              CallOptions.DEFAULT.withDeadlineAfter(timeout),
              method.parseRequest(InputStream.nullInputStream()));
      if (!answers.hasNext()) {
        throw Status.INTERNAL.withDescription("the answer is missing").asRuntimeException();
      }
      return Optional.of(answers.next());
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() == Status.Code.UNIMPLEMENTED) {
        return Optional.empty();
      }
      throw e;
    }
  }

  private ManagedChannel dial(Path path) {
    ManagedChannel channel = runtime.transport().dial(path);
    channels.add(channel);
    return channel;
  }
}
