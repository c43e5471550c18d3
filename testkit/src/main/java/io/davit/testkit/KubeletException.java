package io.davit.testkit;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.grpc.Rpc;
import io.grpc.StatusRuntimeException;
import java.util.function.Supplier;

/** A {@link FakeKubelet} rejected or could not start a pod. The message is the real kubelet's. */
public final class KubeletException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  KubeletException(String message) {
    super(message);
  }

  KubeletException(String message, Throwable cause) {
    super(message, cause);
  }

  String reason() {
    return String.valueOf(getMessage());
  }

  /** Makes a call to a plugin, and words its failure as grpc-go would, after the prefix. */
  @CanIgnoreReturnValue
  static <T> T calling(String prefix, Supplier<T> call) {
    try {
      return call.get();
    } catch (StatusRuntimeException e) {
      throw new KubeletException(
          prefix
              + "rpc error: code = "
              + Rpc.goCode(e)
              + " desc = "
              + e.getStatus().getDescription(),
          e);
    }
  }
}
