package io.davit.examples;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.ArchConfiguration;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaCodeUnit;
import com.tngtech.archunit.core.domain.JavaMember;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.domain.JavaType;
import com.tngtech.archunit.core.domain.properties.HasModifiers;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import io.davit.core.Component;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.NullMarked;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The module table of docs/architecture.md, and what the public API may show. */
class ArchitectureTest {
  private static final Pattern HIDDEN =
      Pattern.compile("\\.internal\\.|\\.netty\\.|StreamObserver");

  /** All main code but the generated. */
  private static final JavaClasses MAIN =
      ArchConfiguration.withThreadLocalScope(config -> {
        config.setResolveMissingDependenciesFromClassPath(false);
        return new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .withImportOption(location -> !location.contains("/io/davit/proto/"))
            .importPackages("io.davit");
      });

  @ParameterizedTest
  @CsvSource({
    "core, proto",
    "skeleton, proto|core",
    "node, proto|core",
    "deviceplugin, proto|core|skeleton|node",
    "nri, proto|core|skeleton",
    "kube, proto|core",
    "dra, proto|core|skeleton|kube|node",
    "reporter, proto|core|skeleton|kube",
    "eviction, proto|core|skeleton|kube",
    "resource, proto|core|skeleton|kube|node|nri",
    "spd, proto|core|kube",
    "testkit, proto|core"
  })
  void aModuleUsesOnlyThoseBelowIt(String module, String below) {
    noClasses()
        .that()
        .resideInAPackage("io.davit." + module + "..")
        .should()
        .dependOnClassesThat()
        .haveNameMatching("io\\.davit\\.(?!(" + module + "|" + below + ")\\.).*")
        .check(MAIN);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        ".",
        "proto",
        "agent-core",
        "plugin-skeleton",
        "node",
        "deviceplugin",
        "nri",
        "testkit"
      })
  void aPluginInheritsNoKubernetesClient(String module) throws IOException {
    String pom = Files.readString(Path.of("..", module, "pom.xml"));
    assertThat(pom.replaceAll("(?s)<dependencyManagement>.*</dependencyManagement>", ""))
        .doesNotContain("<groupId>io.fabric8", "davit-agent-kube");
  }

  @Test
  void theApiMentionsNoInternalNettyOrStreamType() {
    assertThat(MAIN)
        .filteredOn(type -> !type.getPackageName().contains(".internal") && isApi(type))
        .isNotEmpty()
        .flatMap(ArchitectureTest::leaks)
        .isEmpty();
  }

  @Test
  void internalPackagesFormNoCycle() {
    slices()
        .matching("io.davit.(**)")
        .should()
        .beFreeOfCycles()
        .check(MAIN.that(resideInAPackage("..internal..")));
  }

  /** A module's inside uses the interfaces and values of its public package, but not its entry. */
  @Test
  void noInternalClassUsesItsOwnComponent() {
    assertThat(MAIN)
        .filteredOn(type -> type.getPackageName().contains(".internal"))
        .flatMap(JavaClass::getDirectDependenciesFromSelf)
        .filteredOn(use ->
            use.getTargetClass().isAssignableTo(Component.class)
                && use.getOriginClass()
                    .getPackageName()
                    .startsWith(use.getTargetClass().getPackageName() + ".internal"))
        .isEmpty();
  }

  @Test
  void theExamplesUseOnlyThePublicApi() {
    noClasses()
        .that()
        .resideInAPackage("io.davit.examples..")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("..internal..")
        .check(MAIN);
  }

  @Test
  void everyPackageIsNullMarked() {
    assertThat(MAIN.stream().map(JavaClass::getPackage).distinct())
        .isNotEmpty()
        .filteredOn(found -> !found.isAnnotatedWith(NullMarked.class))
        .isEmpty();
  }

  private static boolean isApi(JavaClass type) {
    return isVisible(type) && type.getEnclosingClass().map(ArchitectureTest::isApi).orElse(true);
  }

  private static boolean isVisible(HasModifiers element) {
    return element.getModifiers().contains(JavaModifier.PUBLIC)
        || element.getModifiers().contains(JavaModifier.PROTECTED);
  }

  private static List<String> leaks(JavaClass type) {
    List<JavaType> declared = new ArrayList<>(type.getInterfaces());
    declared.addAll(type.getTypeParameters());
    type.getSuperclass().ifPresent(declared::add);
    return Stream.concat(
            declared.stream().flatMap(parent -> parent.getAllInvolvedRawTypes().stream()),
            type.getMembers().stream()
                .filter(ArchitectureTest::isVisible)
                .flatMap(ArchitectureTest::signature))
        .map(JavaClass::getName)
        .filter(HIDDEN.asPredicate())
        .map(name -> type.getName() + " mentions " + name)
        .toList();
  }

  private static Stream<JavaClass> signature(JavaMember member) {
    return Stream.concat(
        member.getAllInvolvedRawTypes().stream(),
        member instanceof JavaCodeUnit code ? code.getExceptionTypes().stream() : Stream.empty());
  }
}
