package io.davit.skeleton.internal.route;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.proto.qrm.Empty;
import io.davit.proto.qrm.RegisterRequest;
import io.davit.proto.qrm.RegistrationGrpc;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.Sandbox;
import io.grpc.ManagedChannel;
import io.grpc.ServerInterceptors;
import io.grpc.ServerServiceDefinition;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class OpenCallsTest {
  @Test
  void theWaitForAHungCallIsBoundedAndEndsWhenTheHostGivesUp(Sandbox sandbox) throws Exception {
    OpenCalls calls = new OpenCalls();
    CountDownLatch arrived = new CountDownLatch(1);
    var hangs =
        ServerServiceDefinition.builder(RegistrationGrpc.SERVICE_NAME)
            .addMethod(
                RegistrationGrpc.getRegisterMethod(),
                Rpc.async(request -> {
                  arrived.countDown();
                  return new CompletableFuture<Empty>();
                }))
            .build();
    ComponentRuntime runtime = sandbox.closeAfter(ComponentRuntime.standalone("test"));
    Path socket = sandbox.dir().resolve("p.sock");
    sandbox.closeAfter(
        UnixServer.open(
            runtime.transport(), socket, List.of(ServerInterceptors.intercept(hangs, calls))));
    ManagedChannel channel = runtime.transport().dial(socket);
    var _ = RegistrationGrpc.newFutureStub(channel).register(RegisterRequest.getDefaultInstance());
    arrived.await();

    assertThat(calls.awaitNone(Duration.ofMillis(1))).isFalse();

    channel.shutdownNow();
    assertThat(calls.awaitNone(Duration.ofMinutes(1))).isTrue();
    assertThat(calls.awaitNone(Duration.ZERO)).isTrue();
  }
}
