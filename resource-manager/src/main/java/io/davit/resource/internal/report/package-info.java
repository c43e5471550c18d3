/** Not API. */
@NullMarked
package io.davit.resource.internal.report;

import org.jspecify.annotations.NullMarked;
