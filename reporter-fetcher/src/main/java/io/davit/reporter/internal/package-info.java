/**
 * Not API. Endpoints and their reports; begin with {@link io.davit.reporter.internal.ReporterHost}.
 */
@NullMarked
package io.davit.reporter.internal;

import org.jspecify.annotations.NullMarked;
