package io.davit.dra.internal.claim;

import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.davit.dra.AllocatedDevice;
import io.davit.dra.internal.device.DeviceList;
import io.davit.proto.dra.Claim;
import io.davit.proto.dra.DRAPluginGrpc;
import io.davit.proto.dra.Device;
import io.davit.proto.dra.NodePrepareResourceResponse;
import io.davit.proto.dra.NodePrepareResourcesRequest;
import io.davit.proto.dra.NodePrepareResourcesResponse;
import io.davit.proto.dra.NodeUnprepareResourceResponse;
import io.davit.proto.dra.NodeUnprepareResourcesRequest;
import io.davit.proto.dra.NodeUnprepareResourcesResponse;
import io.grpc.Channel;
import io.grpc.Context;
import io.grpc.ServerServiceDefinition;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * The {@code v1.DRAPlugin} service: one result or error for each claim, whatever its neighbours do.
 */
public final class ClaimCalls {
  private static final int MAX_UID = 64;

  /** No request can have this name, so only a container that names none gets such a device. */
  private static final String WHOLE_CLAIM = "*";

  private final EventLoop loop;
  private final Metrics metrics;
  private final String driver;
  private final String node;
  private final ClaimPreparer preparer;
  private final CallGuard preparing;
  private final ClaimReleaser releaser;
  private final CallGuard unpreparing;
  private final Map<String, CompletableFuture<Boolean>> lastTurns = new ConcurrentHashMap<>();

  public ClaimCalls(
      EventLoop loop,
      Metrics metrics,
      String driver,
      String node,
      ClaimPreparer preparer,
      CallGuard preparing,
      ClaimReleaser releaser,
      CallGuard unpreparing) {
    this.loop = loop;
    this.metrics = metrics;
    this.driver = driver;
    this.node = node;
    this.preparer = preparer;
    this.preparing = preparing;
    this.releaser = releaser;
    this.unpreparing = unpreparing;
  }

  public ServerServiceDefinition service() {
    return ServerServiceDefinition.builder(DRAPluginGrpc.SERVICE_NAME)
        .addMethod(DRAPluginGrpc.getNodePrepareResourcesMethod(), Rpc.async(this::prepare))
        .addMethod(DRAPluginGrpc.getNodeUnprepareResourcesMethod(), Rpc.async(this::unprepare))
        .build();
  }

  /** Requests without claims are answered at once, and reach none of the driver's code. */
  public static CompletableFuture<?> warmUp(Channel channel) {
    Duration timeout = Duration.ofMinutes(1);
    return CompletableFuture.allOf(
        Rpc.call(
            channel,
            DRAPluginGrpc.getNodePrepareResourcesMethod(),
            NodePrepareResourcesRequest.getDefaultInstance(),
            timeout),
        Rpc.call(
            channel,
            DRAPluginGrpc.getNodeUnprepareResourcesMethod(),
            NodeUnprepareResourcesRequest.getDefaultInstance(),
            timeout));
  }

  private CompletableFuture<NodePrepareResourcesResponse> prepare(
      NodePrepareResourcesRequest request) {
    Context call = Context.current();
    return forEach(
            "prepare",
            request.getClaimsList(),
            claim -> prepareInTurn(claim, call),
            error -> NodePrepareResourceResponse.newBuilder().setError(error).build())
        .thenApply(
            results -> NodePrepareResourcesResponse.newBuilder().putAllClaims(results).build());
  }

  /**
   * Each pod that shares a claim asks for it. They queue here, since on the claim's lock they would
   * take up the threads of every other claim.
   */
  private CompletableFuture<NodePrepareResourceResponse> prepareInTurn(Claim claim, Context call) {
    CompletableFuture<Boolean> turn = new CompletableFuture<>();
    CompletableFuture<Boolean> previous = lastTurns.put(claim.getUid(), turn);
    ClaimId id = ClaimId.of(claim);
    Supplier<CompletableFuture<NodePrepareResourceResponse>> prepare =
        () ->
            preparing.call(id.toString(), () -> response(preparer.prepare(id, call::isCancelled)));
    return (previous == null
            ? prepare.get()
            : previous.thenComposeAsync(
                over ->
                    call.isCancelled()
                        ? CompletableFuture.failedFuture(ClaimPreparer.abandonment())
                        : prepare.get(),
                loop.workers()))
        .whenComplete((response, error) -> {
          lastTurns.remove(claim.getUid(), turn);
          turn.complete(true);
        });
  }

  private CompletableFuture<NodeUnprepareResourcesResponse> unprepare(
      NodeUnprepareResourcesRequest request) {
    Context call = Context.current();
    return forEach(
            "unprepare",
            request.getClaimsList(),
            claim ->
                unpreparing
                    .run(
                        ClaimId.of(claim).toString(),
                        () -> releaser.unprepare(ClaimId.of(claim), call::isCancelled))
                    .thenApply(done -> NodeUnprepareResourceResponse.getDefaultInstance()),
            error -> NodeUnprepareResourceResponse.newBuilder().setError(error).build())
        .thenApply(
            results -> NodeUnprepareResourcesResponse.newBuilder().putAllClaims(results).build());
  }

  private <R> CompletableFuture<Map<String, R>> forEach(
      String verb,
      List<Claim> requested,
      Function<Claim, CompletableFuture<R>> action,
      Function<String, R> failure) {
    long start = loop.nanoTime();
    Map<String, CompletableFuture<R>> pending = new HashMap<>();
    for (Claim claim : requested) {
      pending.computeIfAbsent(
          claim.getUid(),
          uid ->
              (isUid(uid) ? action.apply(claim) : ClaimCalls.<R>badUid(uid))
                  .handle((result, error) -> {
                    metrics.cost(
                        "dra_claim_call_cost",
                        loop.nanoTime() - start,
                        "driver",
                        driver,
                        "call",
                        verb,
                        "result",
                        error == null ? "ok" : "error");
                    return error == null ? result : failure.apply(Errors.describe(error));
                  }));
    }
    return Futures.all(pending.values())
        .thenApply(done -> {
          Map<String, R> results = new HashMap<>();
          pending.forEach((uid, result) -> results.put(uid, result.join()));
          return results;
        });
  }

  /** A UID goes into file names and CDI names. */
  private static boolean isUid(String uid) {
    return uid.length() <= MAX_UID && Names.isWord(uid, true, "-_.");
  }

  private static <R> CompletableFuture<R> badUid(String uid) {
    return CompletableFuture.failedFuture(
        new IllegalArgumentException(
            "claim UID "
                + Errors.quote(uid)
                + " must be 1 to 64 letters, digits, '-', '_' and '.', with a letter or digit at each end"));
  }

  private NodePrepareResourceResponse response(ClaimRecord record) {
    NodePrepareResourceResponse.Builder response = NodePrepareResourceResponse.newBuilder();
    for (ClaimRecord.Entry entry : record.devices()) {
      AllocatedDevice device = entry.device();
      List<String> cdiDevices = record.answer().cdiDevices().get(response.getDevicesCount());
      Device.Builder answer =
          response
              .addDevicesBuilder()
              .setPoolName(DeviceList.poolName(node, device.pool()))
              .setDeviceName(device.name())
              .addRequestNames(Allocations.mainRequest(device.request()))
              .addAllCdiDeviceIds(cdiDevices);
      device.shareId().ifPresent(answer::setShareId);
    }
    if (!record.answer().wholeClaim().isEmpty()) {
      // It repeats a device, CDI names included, so that the pod's status shows none twice.
      response.addDevices(
          response.getDevicesList().stream()
              .filter(device -> device.getCdiDeviceIdsCount() > 0)
              .findFirst()
              .orElseThrow()
              .toBuilder()
              .setRequestNames(0, WHOLE_CLAIM)
              .addAllCdiDeviceIds(record.answer().wholeClaim()));
    }
    return response.build();
  }
}
