/** Not API. */
@NullMarked
package io.davit.resource.internal.admission;

import org.jspecify.annotations.NullMarked;
