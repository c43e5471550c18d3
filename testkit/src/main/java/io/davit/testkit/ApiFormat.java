package io.davit.testkit;

import static com.google.protobuf.ByteString.copyFromUtf8;

import com.google.common.primitives.Ints;
import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import com.google.protobuf.UnknownFieldSet.Field;
import io.davit.testkit.ApiStore.Listing;
import io.davit.testkit.ApiStore.Stored;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** How the fake API server writes its answers. */
enum ApiFormat {
  JSON("application/json") {
    @Override
    ByteString object(Stored object) {
      return json(object.json());
    }

    @Override
    ByteString list(Listing listing) {
      ObjectNode list = JsonMapper.shared().createObjectNode();
      ObjectNode meta = list.putObject("metadata");
      meta.put("resourceVersion", Long.toString(listing.version()));
      if (!listing.next().isEmpty()) {
        meta.put("continue", listing.next());
      }
      list.putArray("items").addAll(listing.items().stream().map(Stored::json).toList());
      return json(list);
    }

    @Override
    ByteString status(int code, String message) {
      return json(
          JsonMapper.shared()
              .createObjectNode()
              .put("apiVersion", "v1")
              .put("kind", "Status")
              .put("status", "Failure")
              .put("message", message)
              .put("reason", reason(code, message))
              .put("code", code));
    }

    @Override
    ByteString bookmark(long version, boolean listed) {
      ObjectNode object = JsonMapper.shared().createObjectNode();
      ObjectNode meta = object.putObject("metadata").put("resourceVersion", Long.toString(version));
      if (listed) {
        meta.putObject("annotations").put(LISTED, "true");
      }
      return event("BOOKMARK", json(object));
    }

    @Override
    ByteString event(String type, ByteString object) {
      return copyFromUtf8("{\"type\":\"" + type + "\",\"object\":" + object.toStringUtf8() + "}\n");
    }

    @Override
    ByteString change(String type, Stored object, long version) {
      ObjectNode json = object.json().deepCopy();
      json.withObjectProperty("metadata").put("resourceVersion", Long.toString(version));
      return event(type, json(json));
    }
  },

  PROTOBUF("application/vnd.kubernetes.protobuf") {
    @Override
    ByteString object(Stored object) {
      return envelope(object.protobuf());
    }

    @Override
    ByteString list(Listing listing) {
      ByteString version = field(2, copyFromUtf8(Long.toString(listing.version())));
      ByteString list = field(1, version.concat(field(3, copyFromUtf8(listing.next()))));
      for (Stored item : listing.items()) {
        list = list.concat(field(2, item.protobuf()));
      }
      return envelope(list);
    }

    @Override
    ByteString status(int code, String message) {
      return envelope(
          field(3, copyFromUtf8(message))
              .concat(field(4, copyFromUtf8(reason(code, message))))
              .concat(field(6, Field.newBuilder().addVarint(code))));
    }

    @Override
    ByteString event(String type, ByteString object) {
      ByteString event = field(1, copyFromUtf8(type)).concat(field(2, field(1, object)));
      return ByteString.copyFrom(Ints.toByteArray(event.size())).concat(event);
    }

    /* A pod goes out exactly as it was put, so a bookmark carries the version. */
    @Override
    ByteString change(String type, Stored object, long version) {
      return event(type, object(object)).concat(bookmark(version, false));
    }

    @Override
    ByteString bookmark(long version, boolean listed) {
      ByteString meta = field(6, copyFromUtf8(Long.toString(version)));
      ByteString mark = field(1, copyFromUtf8(LISTED)).concat(field(2, copyFromUtf8("true")));
      return event("BOOKMARK", envelope(field(1, listed ? meta.concat(field(12, mark)) : meta)));
    }
  };

  private static final String LISTED = "k8s.io/initial-events-end";

  final String mediaType;

  ApiFormat(String mediaType) {
    this.mediaType = mediaType;
  }

  abstract ByteString object(Stored object);

  abstract ByteString list(Listing listing);

  abstract ByteString status(int code, String message);

  abstract ByteString event(String type, ByteString object);

  abstract ByteString change(String type, Stored object, long version);

  /** With {@code listed}, the one that ends a watch's initial events. */
  abstract ByteString bookmark(long version, boolean listed);

  private static String reason(int code, String message) {
    return switch (code) {
      case 400 -> "BadRequest";
      case 401 -> "Unauthorized";
      case 403 -> "Forbidden";
      case 404 -> "NotFound";
      case 409 -> message.endsWith("already exists") ? "AlreadyExists" : "Conflict";
      case 410 -> "Expired";
      case 422 -> "Invalid";
      case 429 -> "TooManyRequests";
      default -> "";
    };
  }

  static ByteString json(JsonNode json) {
    return ByteString.copyFrom(JsonMapper.shared().writeValueAsBytes(json));
  }

  private static ByteString envelope(ByteString raw) {
    return copyFromUtf8("k8s\0").concat(field(2, raw));
  }

  private static ByteString field(int number, ByteString value) {
    return field(number, Field.newBuilder().addLengthDelimited(value));
  }

  private static ByteString field(int number, Field.Builder value) {
    return UnknownFieldSet.newBuilder().addField(number, value.build()).build().toByteString();
  }
}
