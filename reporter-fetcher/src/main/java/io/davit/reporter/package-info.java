/**
 * Hosts reporter plugins and publishes what they report in the node's CustomNodeResource. Begin
 * with {@link io.davit.reporter.ReporterManager}.
 */
@NullMarked
package io.davit.reporter;

import org.jspecify.annotations.NullMarked;
