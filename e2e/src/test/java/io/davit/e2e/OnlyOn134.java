package io.davit.e2e;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;

/** A test, or a class of them, that runs on Kubernetes 1.34 alone. */
@Target({ElementType.TYPE, ElementType.METHOD})
@Retention(RetentionPolicy.RUNTIME)
@Tag("only-1.34")
@EnabledIfEnvironmentVariable(named = "K8S", matches = "1\\.34")
public @interface OnlyOn134 {}
