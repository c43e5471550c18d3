package io.davit.testkit;

import com.google.common.base.CaseFormat;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.MessageLite;
import com.google.protobuf.Parser;
import io.davit.proto.nri.ConfigureRequest;
import io.davit.proto.nri.ConfigureResponse;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.ContainerUpdate;
import io.davit.proto.nri.Event;
import io.davit.proto.nri.EventRequest;
import io.davit.proto.nri.PodSandbox;
import io.davit.proto.nri.RegisterPluginRequest;
import io.davit.proto.nri.StateChangeEvent;
import io.davit.proto.nri.SynchronizeRequest;
import io.davit.proto.nri.SynchronizeResponse;
import io.davit.proto.ttrpc.Response;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.List;
import java.util.Set;

/** A plugin that has registered with the fake runtime, and the calls that the runtime makes. */
final class NriPeer {
  private static final Set<Event> WITH_RESULT =
      Set.of(Event.CREATE_CONTAINER, Event.UPDATE_CONTAINER, Event.STOP_CONTAINER);

  final NriLink link;
  final String name;
  final String index;
  private final boolean older;
  private int events;

  NriPeer(NriLink link, RegisterPluginRequest registration, boolean older) {
    this.link = link;
    this.older = older;
    name = registration.getPluginName();
    index = registration.getPluginIdx();
  }

  void configure(Duration timeout) {
    ConfigureRequest request =
        ConfigureRequest.newBuilder()
            .setRuntimeName("fake")
            .setRuntimeVersion(older ? "2.1.0" : "2.4.2")
            .setNRIVersion(older ? "" : "v0.12.3")
            .setRequestTimeout(timeout.toMillis())
            .build();
    events = call("Configure", request, ConfigureResponse.parser(), timeout).getEvents();
  }

  /** In as many chunks as the limit on a message asks for, all within the one time-out. */
  List<ContainerUpdate> synchronize(
      Collection<PodSandbox> pods, List<Container> containers, Duration timeout) {
    long deadline = System.nanoTime() + timeout.toNanos();
    Deque<MessageLite> left = new ArrayDeque<>(pods);
    left.addAll(containers);
    while (true) {
      SynchronizeRequest.Builder chunk = SynchronizeRequest.newBuilder();
      for (int bytes = 0; !left.isEmpty() && bytes < NriLink.MAX_MESSAGE_BYTES / 2; ) {
        MessageLite next = left.remove();
        bytes += next.getSerializedSize();
        if (next instanceof PodSandbox pod) {
          chunk.addPods(pod);
        } else {
          chunk.addContainers((Container) next);
        }
      }
      SynchronizeResponse answer =
          call(
              "Synchronize",
              chunk.setMore(!left.isEmpty()).build(),
              SynchronizeResponse.parser(),
              Duration.ofNanos(deadline - System.nanoTime()));
      if (left.isEmpty()) {
        return answer.getUpdateList();
      }
      if (!answer.getMore() || answer.getUpdateCount() > 0) {
        throw new FakeRuntime.Failure(name + " does not take a synchronisation in chunks");
      }
    }
  }

  /** The answer is empty if the plugin has not subscribed, is late or has gone. */
  <T> T send(Event event, EventRequest request, Parser<T> answer, Duration timeout) {
    if (events != 0 && (events & (1 << (event.getNumber() - 1))) == 0) {
      return parse(answer, ByteString.EMPTY);
    }
    if (older && !WITH_RESULT.contains(event)) {
      StateChangeEvent change =
          StateChangeEvent.newBuilder()
              .setEvent(event)
              .setPod(request.getPod())
              .setContainer(request.getContainer())
              .build();
      return call("StateChange", change, answer, timeout);
    }
    String method = CaseFormat.UPPER_UNDERSCORE.to(CaseFormat.UPPER_CAMEL, event.name());
    return call(method, request, answer, timeout);
  }

  private <T> T call(String method, MessageLite argument, Parser<T> answer, Duration timeout) {
    Response response = link.call(method, argument, timeout).orElse(Response.getDefaultInstance());
    if (response.getStatus().getCode() != 0) {
      throw new FakeRuntime.Failure(response.getStatus().getMessage());
    }
    return parse(answer, response.getPayload());
  }

  static <T> T parse(Parser<T> parser, ByteString bytes) {
    try {
      return parser.parseFrom(bytes);
    } catch (InvalidProtocolBufferException e) {
      throw new UncheckedIOException(e);
    }
  }
}
