/** Not API. Checks, merges and writes the CustomNodeResource, and records what it wrote. */
@NullMarked
package io.davit.reporter.internal.cnr;

import org.jspecify.annotations.NullMarked;
