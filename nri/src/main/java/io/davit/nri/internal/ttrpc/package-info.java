/** NRI's multiplexer, and the ttrpc calls that it carries. Not API. */
@NullMarked
package io.davit.nri.internal.ttrpc;

import org.jspecify.annotations.NullMarked;
