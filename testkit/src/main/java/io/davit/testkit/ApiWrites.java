package io.davit.testkit;

import com.google.protobuf.ByteString;
import io.davit.testkit.ApiStore.Stored;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.BiConsumer;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** The API server's rules for create, update, patch, delete and eviction. */
record ApiWrites(ApiStore store, List<BiConsumer<ApiRequest, ObjectNode>> admission) {
  JsonNode apply(ApiRequest request) {
    if (!request.body().isObject() && !request.verb().equals("delete")) {
      throw new ApiRefusal(400, "the body is not a JSON object");
    }
    synchronized (store) {
      return switch (request.verb() + "/" + request.subresource()) {
        case "create/" -> create(request);
        case "update/", "update/status", "patch/", "patch/status" -> change(request);
        case "delete/" -> delete(request, request.body());
        case "create/eviction" -> delete(request, request.body().path("deleteOptions"));
        default -> throw new ApiRefusal(405, "the fake does not serve this request");
      };
    }
  }

  Stored existing(ApiRequest request) {
    return store
        .get(request.resource(), request.namespace(), request.name())
        .orElseThrow(() ->
            new ApiRefusal(404, request.resource() + " \"" + request.name() + "\" not found"));
  }

  private JsonNode create(ApiRequest request) {
    ObjectNode object = (ObjectNode) request.body().deepCopy();
    object.remove("status");
    ObjectNode meta = object.withObjectProperty("metadata");
    meta.put("uid", UUID.randomUUID().toString());
    if (!meta.has("name") && meta.has("generateName")) {
      // The real server draws again when a name is taken. No two objects get the same version.
      meta.put("name", "%s%05d".formatted(meta.path("generateName").asString(""), store.version()));
    }
    if (!request.namespace().isEmpty()) {
      meta.put("namespace", request.namespace());
    }
    String name = meta.path("name").asString("");
    if (name.isEmpty()) {
      throw new ApiRefusal(422, "name or generateName is required");
    }
    if (store.get(request.resource(), request.namespace(), name).isPresent()) {
      throw new ApiRefusal(409, request.resource() + " \"" + name + "\" already exists");
    }
    return commit(request, object);
  }

  private JsonNode change(ApiRequest request) {
    Stored old = existing(request);
    check(old, request.body().path("metadata"));
    ObjectNode asked = (ObjectNode) request.body().deepCopy();
    if (request.verb().equals("patch")) {
      asked = merge(old.json().deepCopy(), asked);
    }
    // The status is written through its subresource alone, and nothing else is.
    boolean status = request.subresource().equals("status");
    ObjectNode next = status ? old.json().deepCopy() : asked;
    JsonNode nextStatus = (status ? asked : old.json()).get("status");
    if (nextStatus == null) {
      next.remove("status");
    } else {
      next.set("status", nextStatus.deepCopy());
    }
    return commit(request, next);
  }

  private JsonNode delete(ApiRequest request, JsonNode options) {
    Stored old = existing(request);
    check(old, options.path("preconditions"));
    if (!request.isDryRun()) {
      store.delete(request.resource(), request.namespace(), request.name());
    }
    return old.json().objectNode().put("kind", "Status").put("status", "Success");
  }

  private JsonNode commit(ApiRequest request, ObjectNode object) {
    admission.forEach(hook -> hook.accept(request, object));
    return request.isDryRun()
        ? object
        : store.put(request.resource(), object, ByteString.EMPTY).json();
  }

  private static void check(Stored object, JsonNode preconditions) {
    for (String field : List.of("uid", "resourceVersion")) {
      String wanted = preconditions.path(field).asString("");
      if (!wanted.isEmpty() && !wanted.equals(object.meta(field))) {
        throw new ApiRefusal(409, field + " is " + object.meta(field) + ", not " + wanted);
      }
    }
  }

  /** RFC 7386. */
  private static ObjectNode merge(ObjectNode target, ObjectNode patch) {
    for (Map.Entry<String, JsonNode> entry : patch.properties()) {
      String key = entry.getKey();
      if (entry.getValue().isNull()) {
        target.remove(key);
      } else if (entry.getValue() instanceof ObjectNode inner) {
        merge(target.get(key) instanceof ObjectNode old ? old : target.putObject(key), inner);
      } else {
        target.set(key, entry.getValue());
      }
    }
    return target;
  }
}
