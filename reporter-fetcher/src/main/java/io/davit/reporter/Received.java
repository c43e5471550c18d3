package io.davit.reporter;

import io.davit.core.internal.Transport;
import io.davit.proto.reporter.Empty;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.ReporterPluginGrpc;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ClientInterceptors;
import io.grpc.MethodDescriptor;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import org.jspecify.annotations.Nullable;

/**
 * A plugin's message: a report, or why it is too large to be one. Size is checked before decoding,
 * which can take many times the memory of the bytes.
 */
record Received(@Nullable GetReportContentResponse report, @Nullable String oversize) {
  static final int MAX_BYTES = 1 << 20;
  static final int MAX_FIELDS = 256;

  static final MethodDescriptor<Empty, Received> POLL =
      checking(ReporterPluginGrpc.getGetReportContentMethod());
  static final MethodDescriptor<Empty, Received> STREAM =
      checking(ReporterPluginGrpc.getListAndWatchReportContentMethod());

  /** A channel that does not even buffer what Katalyst's agent would not; the call fails. */
  static Channel bounded(Channel channel) {
    return ClientInterceptors.intercept(
        channel,
        new ClientInterceptor() {
          @Override
          public <Q, R> ClientCall<Q, R> interceptCall(
              MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
            return next.newCall(
                method, options.withMaxInboundMessageSize(Transport.GO_MAX_MESSAGE_BYTES));
          }
        });
  }

  private static MethodDescriptor<Empty, Received> checking(
      MethodDescriptor<Empty, GetReportContentResponse> method) {
    MethodDescriptor.Marshaller<Received> responses =
        new MethodDescriptor.Marshaller<>() {
          @Override
          public InputStream stream(Received value) {
            throw new UnsupportedOperationException("a host sends no reports");
          }

          @Override
          public Received parse(InputStream message) {
            try {
              int bytes = message.available();
              return bytes > MAX_BYTES
                  ? tooLarge(bytes, "bytes", MAX_BYTES)
                  : of(method.parseResponse(message));
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          }
        };
    return method.toBuilder(method.getRequestMarshaller(), responses).build();
  }

  static Received of(GetReportContentResponse report) {
    int fields = 0;
    for (int i = 0; i < report.getContentCount(); i++) {
      fields += Math.max(1, report.getContent(i).getFieldCount());
    }
    return fields > MAX_FIELDS
        ? tooLarge(fields, "fields", MAX_FIELDS)
        : new Received(report, null);
  }

  private static Received tooLarge(int count, String unit, int limit) {
    return new Received(
        null,
        "the report is set aside: it has " + count + " " + unit + ", and the limit is " + limit);
  }

  GetReportContentResponse orThrow() {
    if (report == null) {
      throw new IllegalStateException(oversize);
    }
    return report;
  }
}
