/** Not API. */
@NullMarked
package io.davit.reporter.internal.cnr;

import org.jspecify.annotations.NullMarked;
