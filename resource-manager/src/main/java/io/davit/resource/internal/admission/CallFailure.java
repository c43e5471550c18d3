package io.davit.resource.internal.admission;

import io.davit.core.internal.text.Errors;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;

/** A call to a plugin that failed. It reads as its description alone, which names the plugin. */
final class CallFailure extends StatusRuntimeException {
  private static final long serialVersionUID = 1;

  /** What a failure says of the request. */
  enum Kind {
    /** The plugin says that there is no room. */
    REFUSED,
    /** The plugin answered with an error, which is the only way in which Katalyst's refuse. */
    ERROR,
    /** The plugin does not offer the call. */
    UNSUPPORTED,
    /** The plugin is away, slow or overloaded, or its answer is of no use. */
    NO_VERDICT
  }

  private final Kind kind;

  CallFailure(Kind kind, Status status) {
    super(status);
    this.kind = kind;
  }

  static Kind classify(Throwable error) {
    if (!(Errors.unwrap(error) instanceof StatusRuntimeException rpc)) {
      return Kind.NO_VERDICT;
    }
    if (rpc instanceof CallFailure failure) {
      return failure.kind;
    }
    return switch (rpc.getStatus().getCode()) {
      case FAILED_PRECONDITION -> Kind.REFUSED;
      case UNIMPLEMENTED -> Kind.UNSUPPORTED;
      case UNAVAILABLE, DEADLINE_EXCEEDED, CANCELLED, RESOURCE_EXHAUSTED, INTERNAL ->
          Kind.NO_VERDICT;
      // Katalyst's plugins say this of the pod-level calls, in a plain error.
      default ->
          "not implemented".equalsIgnoreCase(rpc.getStatus().getDescription())
              ? Kind.UNSUPPORTED
              : Kind.ERROR;
    };
  }

  /** The manager's own refusal. */
  static CallFailure refusal(String reason) {
    return new CallFailure(Kind.REFUSED, Status.FAILED_PRECONDITION.withDescription(reason));
  }

  @Override
  public String getMessage() {
    return String.valueOf(getStatus().getDescription());
  }
}
