package io.davit.testkit;

import com.google.common.base.Splitter;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import tools.jackson.databind.JsonNode;

/** The field and label selectors of a list or a watch. */
final class ApiSelectors {
  private static final Splitter TERMS =
      Splitter.onPattern(",(?![^(]*\\))").trimResults().omitEmptyStrings();
  private static final Pattern TERM =
      Pattern.compile("(!?)([\\w./-]+)(?:\\s*(!=|==?)\\s*(.*)|\\s+(in|notin)\\s*\\((.*)\\))?");

  private ApiSelectors() {}

  static boolean match(ApiRequest request, JsonNode object) {
    return all(request, "fieldSelector", key -> field(object, key))
        && all(
            request,
            "labelSelector",
            key -> object.path("metadata").path("labels").path(key).asStringOpt());
  }

  private static Optional<String> field(JsonNode object, String path) {
    return Optional.of(object.at("/" + path.replace('.', '/')).asString(""));
  }

  private static boolean all(
      ApiRequest request, String parameter, Function<String, Optional<String>> values) {
    return TERMS
        .splitToStream(request.query().getOrDefault(parameter, ""))
        .allMatch(term -> holds(term, values));
  }

  private static boolean holds(String text, Function<String, Optional<String>> values) {
    Matcher term = TERM.matcher(text);
    if (!term.matches()) {
      throw new ApiRefusal(400, "cannot parse the selector " + text);
    }
    Optional<String> value = values.apply(term.group(2));
    if (term.group(3) != null) {
      return value.equals(Optional.of(term.group(4))) != term.group(3).equals("!=");
    }
    if (term.group(5) != null) {
      List<String> set = Splitter.on(',').trimResults().splitToList(term.group(6));
      return value.filter(set::contains).isPresent() == term.group(5).equals("in");
    }
    return value.isPresent() == term.group(1).isEmpty();
  }
}
