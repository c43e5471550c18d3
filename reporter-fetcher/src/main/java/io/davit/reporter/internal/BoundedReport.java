package io.davit.reporter.internal;

import com.google.common.io.ByteStreams;
import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.UnsafeByteOperations;
import com.google.protobuf.WireFormat;
import io.davit.core.internal.grpc.Transport;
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
public record BoundedReport(@Nullable GetReportContentResponse report, @Nullable String oversize) {
  public static final int MAX_BYTES = 1 << 20;
  static final int MAX_FIELDS = 256;

  /** Of protobuf's own fields, known or not. Two bytes of one decode to an object. */
  static final int MAX_TAGS = 20_000;

  static final MethodDescriptor<Empty, BoundedReport> POLL =
      checking(ReporterPluginGrpc.getGetReportContentMethod());
  static final MethodDescriptor<Empty, BoundedReport> STREAM =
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

  private static MethodDescriptor<Empty, BoundedReport> checking(
      MethodDescriptor<Empty, GetReportContentResponse> method) {
    MethodDescriptor.Marshaller<BoundedReport> responses =
        new MethodDescriptor.Marshaller<>() {
          @Override
          public InputStream stream(BoundedReport value) {
            throw new UnsupportedOperationException("a host sends no reports");
          }

          @Override
          public BoundedReport parse(InputStream message) {
            try {
              int bytes = message.available();
              if (bytes > MAX_BYTES) {
                return tooLarge(bytes, "bytes", MAX_BYTES);
              }
              byte[] encoded = new byte[bytes];
              ByteStreams.readFully(message, encoded);
              return decode(UnsafeByteOperations.unsafeWrap(encoded));
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          }
        };
    return method.toBuilder(method.getRequestMarshaller(), responses).build();
  }

  private static BoundedReport decode(ByteString encoded) throws IOException {
    int tags = countTags(encoded.newCodedInput(), 0);
    if (tags > MAX_TAGS) {
      return tooLarge(tags, "protobuf fields", MAX_TAGS);
    }
    CodedInputStream in = encoded.newCodedInput();
    in.enableAliasing(true);
    return of(GetReportContentResponse.parseFrom(in));
  }

  private static int countTags(CodedInputStream in, int depth) throws IOException {
    int tags = 0;
    for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
      tags++;
      int type = WireFormat.getTagWireType(tag);
      // Messages are field 1 of a report, and fields 1 and 2 of its contents.
      boolean nested = depth < 2 && WireFormat.getTagFieldNumber(tag) <= depth + 1;
      if (nested && type == WireFormat.WIRETYPE_LENGTH_DELIMITED) {
        int outer = in.pushLimit(in.readInt32());
        tags += countTags(in, depth + 1);
        in.popLimit(outer);
      } else if (type != WireFormat.WIRETYPE_START_GROUP && type != WireFormat.WIRETYPE_END_GROUP) {
        in.skipField(tag);
      }
    }
    return tags;
  }

  static BoundedReport of(GetReportContentResponse report) {
    int fields = 0;
    for (int i = 0; i < report.getContentCount(); i++) {
      fields += Math.max(1, report.getContent(i).getFieldCount());
    }
    return fields > MAX_FIELDS
        ? tooLarge(fields, "fields", MAX_FIELDS)
        : new BoundedReport(report, null);
  }

  private static BoundedReport tooLarge(int count, String unit, int limit) {
    return new BoundedReport(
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
