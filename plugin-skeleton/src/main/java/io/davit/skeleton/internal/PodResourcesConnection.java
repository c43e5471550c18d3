package io.davit.skeleton.internal;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Backoff;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.text.Errors;
import io.davit.proto.podresources.ContainerResources;
import io.davit.proto.podresources.ListPodResourcesRequest;
import io.davit.proto.podresources.PodResources;
import io.davit.proto.podresources.PodResourcesListerGrpc;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Blocking calls to the kubelet's pod-resources socket, whichever kubelet serves it now. Safe for
 * any thread. Its periods are real time, as the kubelet's rate limit is.
 */
public final class PodResourcesConnection implements AutoCloseable {
  private static final int MAX_RESPONSE_BYTES = 16 << 20;
  private static final Duration TIMEOUT = Duration.ofSeconds(5);

  /** Half of the 100 calls a second that all of a node's clients share, and never a burst. */
  private static final long GAP_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

  private final ComponentRuntime runtime;
  private final Path socket;
  private @Nullable ManagedChannel channel;
  private Optional<Sockets.Identity> dialled = Optional.empty();
  private long nextTurn = System.nanoTime();
  private boolean closed;

  private PodResourcesConnection(ComponentRuntime runtime, Path socket) {
    this.runtime = runtime;
    this.socket = socket;
  }

  /** The agent's one connection to this socket. It is closed with the agent. */
  public static PodResourcesConnection of(ComponentRuntime runtime, Path socket) {
    Sockets.checkLength(socket);
    return runtime.shared(
        List.of(PodResourcesConnection.class, socket),
        () -> new PodResourcesConnection(runtime, socket));
  }

  /** A container's devices of one resource, sorted. The kubelet repeats them per NUMA node. */
  public static List<String> deviceIds(ContainerResources container, String resourceName) {
    return container.getDevicesList().stream()
        .filter(entry -> entry.getResourceName().equals(resourceName))
        .flatMap(entry -> entry.getDeviceIdsList().stream())
        .distinct()
        .sorted()
        .toList();
  }

  /** Differs after each start of the kubelet. */
  public Optional<Sockets.Identity> kubelet() {
    return Sockets.identify(socket);
  }

  public List<PodResources> list() throws IOException {
    return call(
            PodResourcesListerGrpc.getListMethod(), ListPodResourcesRequest.getDefaultInstance())
        .getPodResourcesList();
  }

  /** Waits out the rate limit. Any other status is the cause of the exception. */
  public <Q, R> R call(MethodDescriptor<Q, R> method, Q request) throws IOException {
    Backoff backoff = new Backoff(Duration.ofMillis(20), Duration.ofMillis(500));
    long deadline = System.nanoTime() + TIMEOUT.toNanos();
    try {
      while (true) {
        TimeUnit.NANOSECONDS.sleep(takeTurn());
        ManagedChannel current = connect();
        try {
          return Futures.await(
              Rpc.call(current, method, request, TIMEOUT), TIMEOUT.multipliedBy(2));
        } catch (StatusRuntimeException e) {
          // A response that is too large has the same code.
          boolean throttled =
              e.getStatus().getCode() == Status.Code.RESOURCE_EXHAUSTED
                  && String.valueOf(e.getStatus().getDescription()).contains("rate limit");
          if (!throttled || System.nanoTime() - deadline > 0) {
            throw failure(current, e);
          }
        }
        TimeUnit.NANOSECONDS.sleep(backoff.next().toNanos());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted while asking the kubelet at " + socket);
    }
  }

  private IOException failure(ManagedChannel used, StatusRuntimeException error) {
    String message = "cannot ask the kubelet at " + socket + ": " + Errors.describe(error);
    if (error.getStatus().getCode() == Status.Code.UNAVAILABLE) {
      used.shutdown(); // it would otherwise wait out gRPC's back-off, up to two minutes
      message +=
          "; if the kubelet is running, mount its pod-resources directory, not the socket file, and run as root";
    }
    return new IOException(message, error);
  }

  /** How long the caller must wait for its turn. */
  private synchronized long takeTurn() throws IOException {
    long now = System.nanoTime();
    long wait = Math.max(0, nextTurn - now);
    if (wait > TIMEOUT.toNanos()) {
      throw new IOException("cannot ask the kubelet at " + socket + ": too many calls are waiting");
    }
    nextTurn = now + wait + GAP_NANOS;
    return wait;
  }

  private synchronized ManagedChannel connect() {
    if (closed) {
      throw new IllegalStateException("the pod-resources client is closed");
    }
    Optional<Sockets.Identity> present = kubelet();
    if (channel == null || channel.isShutdown() || !present.equals(dialled)) {
      if (channel != null) {
        channel.shutdown();
      }
      channel = runtime.transport().dial(socket, MAX_RESPONSE_BYTES);
      dialled = present;
    }
    return channel;
  }

  @Override
  public synchronized void close() {
    closed = true;
    if (channel != null) {
      channel.shutdownNow();
    }
  }
}
