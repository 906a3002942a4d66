// The table of ops: one row for each op that Tessera builds or reads. op_table.h says what the
// words mean, op_table.c spells out the shorthands, and docs/extending.md shows how to add a row.
//
//   TES_OP(KIND, "name", facts...)           the machine runs it, by TES_OPCODE(KIND, ...)
//   TES_COMPILER_OP(KIND, "name", facts...)  the machine never runs it by itself
//
//   TAKES(...)       its operands, each ONE(use), MAYBE(use) or MANY(use), with a tes_use_t
//   GIVES(use)       its result
//   DOES(effect)     a tes_effect_t. With none, and nothing READ or WRITTEN, the op is pure.
//   ATTRIBUTES(...)  those that are understood. Any other makes a kernel inconclusive.
//
// Whoever includes this file defines the two row macros first. It undefines them.

// Constants and places.
TES_OP(ARITH_CONSTANT, "arith.constant", GIVES(DATA), ELEMENTWISE, ATTRIBUTES("value"))
TES_OP(TES_IOTA, "tes.iota", GIVES(DATA), ATTRIBUTES("dimension"))
TES_OP(TPU_IOTA, "tpu.iota", GIVES(DATA), ATTRIBUTES("dimension dimensions"))
TES_OP(TES_CORE_ID, "tes.core_id", PLACE)
TES_OP(TPU_CORE_ID, "tpu.core_id", PLACE)
TES_OP(TPU_SUBCORE_ID, "tpu.subcore_id", PLACE)
TES_OP(TPU_DEVICE_ID, "tpu.device_id", PLACE)
TES_OP(HOPPER_BLOCK_ID, "hopper.block_id", PLACE, ATTRIBUTES("axis"))
TES_OP(HOPPER_BLOCK_COUNT, "hopper.block_count", PLACE)
TES_OP(HOPPER_WARPGROUP_ID, "hopper.warpgroup_id", PLACE)

// Integer arithmetic.
TES_OP(ARITH_ADDI, "arith.addi", BINARY)
TES_OP(ARITH_SUBI, "arith.subi", BINARY)
TES_OP(ARITH_MULI, "arith.muli", BINARY)
TES_OP(ARITH_DIVSI, "arith.divsi", BINARY)
TES_OP(ARITH_FLOORDIVSI, "arith.floordivsi", BINARY)
TES_OP(ARITH_CEILDIVSI, "arith.ceildivsi", BINARY)
TES_OP(ARITH_REMSI, "arith.remsi", BINARY)
TES_OP(ARITH_MAXSI, "arith.maxsi", BINARY)
TES_OP(ARITH_MINSI, "arith.minsi", BINARY)
TES_OP(ARITH_SHLI, "arith.shli", BINARY)
TES_OP(ARITH_SHRSI, "arith.shrsi", BINARY)
TES_OP(ARITH_XORI, "arith.xori", BINARY)
TES_OP(ARITH_DIVUI, "arith.divui", UNSIGNED_BINARY)
TES_OP(ARITH_REMUI, "arith.remui", UNSIGNED_BINARY)
TES_OP(ARITH_MAXUI, "arith.maxui", UNSIGNED_BINARY)
TES_OP(ARITH_MINUI, "arith.minui", UNSIGNED_BINARY)
TES_OP(ARITH_SHRUI, "arith.shrui", UNSIGNED_BINARY)
TES_OP(ARITH_ANDI, "arith.andi", TAKES(ONE(STEERS), ONE(STEERS)), GIVES(DATA), ARITHMETIC)
TES_OP(ARITH_ORI, "arith.ori", TAKES(ONE(STEERS), ONE(STEERS)), GIVES(DATA), ARITHMETIC)
TES_OP(ARITH_CMPI, "arith.cmpi", BINARY, ATTRIBUTES("predicate"))
TES_OP(ARITH_MULSI_EXTENDED, "arith.mulsi_extended", WIDE_PRODUCT)
TES_OP(ARITH_MULUI_EXTENDED, "arith.mului_extended", WIDE_PRODUCT)
TES_OP(MATH_ABSI, "math.absi", UNARY)
TES_OP(MATH_CTLZ, "math.ctlz", UNARY)
TES_OP(MATH_CTPOP, "math.ctpop", UNARY)

// Float arithmetic.
TES_OP(ARITH_ADDF, "arith.addf", BINARY)
TES_OP(ARITH_SUBF, "arith.subf", BINARY)
TES_OP(ARITH_MULF, "arith.mulf", BINARY)
TES_OP(ARITH_DIVF, "arith.divf", BINARY)
TES_OP(ARITH_REMF, "arith.remf", BINARY)
TES_OP(ARITH_MAXIMUMF, "arith.maximumf", BINARY)
TES_OP(ARITH_MINIMUMF, "arith.minimumf", BINARY)
TES_OP(ARITH_MAXNUMF, "arith.maxnumf", BINARY)
TES_OP(ARITH_MINNUMF, "arith.minnumf", BINARY)
TES_OP(ARITH_CMPF, "arith.cmpf", BINARY, ATTRIBUTES("predicate"))
TES_OP(MATH_ATAN2, "math.atan2", BINARY)
TES_OP(MATH_COPYSIGN, "math.copysign", BINARY)
TES_OP(MATH_POWF, "math.powf", BINARY)
TES_OP(ARITH_NEGF, "arith.negf", UNARY)
TES_OP(MATH_ABSF, "math.absf", UNARY)
TES_OP(MATH_CEIL, "math.ceil", UNARY)
TES_OP(MATH_COS, "math.cos", UNARY)
TES_OP(MATH_ERF, "math.erf", UNARY)
TES_OP(MATH_EXP, "math.exp", UNARY)
TES_OP(MATH_EXP2, "math.exp2", UNARY)
TES_OP(MATH_EXPM1, "math.expm1", UNARY)
TES_OP(MATH_FLOOR, "math.floor", UNARY)
TES_OP(MATH_LOG, "math.log", UNARY)
TES_OP(MATH_LOG1P, "math.log1p", UNARY)
TES_OP(MATH_LOG2, "math.log2", UNARY)
TES_OP(MATH_ROUND, "math.round", UNARY)
TES_OP(MATH_ROUNDEVEN, "math.roundeven", UNARY)
TES_OP(MATH_RSQRT, "math.rsqrt", UNARY)
TES_OP(MATH_SIN, "math.sin", UNARY)
TES_OP(MATH_SQRT, "math.sqrt", UNARY)
TES_OP(MATH_TAN, "math.tan", UNARY)
TES_OP(MATH_TANH, "math.tanh", UNARY)
TES_OP(MATH_TRUNC, "math.trunc", UNARY)
TES_OP(TPU_RECIPROCAL, "tpu.reciprocal", UNARY, ATTRIBUTES("approx full_range"))
TES_OP(TPU_LOGISTIC, "tpu.logistic", UNARY)
TES_OP(TPU_REDUCE_PRECISION, "tpu.reduce_precision", UNARY,
       ATTRIBUTES("exponent_bits mantissa_bits"))
TES_OP(TPU_WEIRD, "tpu.weird", UNARY)

// Choices and conversions.
TES_OP(ARITH_SELECT, "arith.select", TAKES(ONE(STEERS_OR_SCALAR), ONE(EACH), ONE(EACH)),
       GIVES(DATA), ELEMENTWISE, ON_VIEWS(VIEW, ONE(INDEX), ONE(VIEW), ONE(VIEW)))
TES_OP(ARITH_BITCAST, "arith.bitcast", CONVERSION)
TES_OP(ARITH_EXTF, "arith.extf", CONVERSION)
TES_OP(ARITH_EXTSI, "arith.extsi", CONVERSION)
TES_OP(ARITH_EXTUI, "arith.extui", CONVERSION)
TES_OP(ARITH_INDEX_CAST, "arith.index_cast", CONVERSION)
TES_OP(ARITH_INDEX_CASTUI, "arith.index_castui", CONVERSION)
TES_OP(ARITH_SITOFP, "arith.sitofp", CONVERSION)
TES_OP(ARITH_TRUNCF, "arith.truncf", CONVERSION)
TES_OP(ARITH_TRUNCI, "arith.trunci", CONVERSION)
TES_OP(ARITH_UITOFP, "arith.uitofp", CONVERSION)
TES_OP(ARITH_FPTOSI, "arith.fptosi", CONVERSION, ATTRIBUTES("rounding_mode"))
TES_OP(ARITH_FPTOUI, "arith.fptoui", CONVERSION, ATTRIBUTES("rounding_mode"))
TES_OP(TPU_EXTF, "tpu.extf", CONVERSION)
TES_OP(TPU_FPTOSI, "tpu.fptosi", CONVERSION, ATTRIBUTES("rounding_mode"))
TES_OP(TPU_FPTOUI, "tpu.fptoui", CONVERSION, ATTRIBUTES("rounding_mode"))
TES_OP(TPU_SITOFP, "tpu.sitofp", CONVERSION, ATTRIBUTES("rounding_mode"))
TES_OP(TPU_TRUNCF, "tpu.truncf", CONVERSION, ATTRIBUTES("rounding_mode"))
TES_OP(TPU_UITOFP, "tpu.uitofp", CONVERSION, ATTRIBUTES("rounding_mode"))
TES_OP(TPU_UNPACK_ELEMENTWISE, "tpu.unpack_elementwise", CONVERSION,
       ATTRIBUTES("source_type index"))
TES_OP(TPU_PACK_ELEMENTWISE, "tpu.pack_elementwise", TAKES(ONE(EACH), MANY(EACH)), GIVES(DATA),
       ELEMENTWISE, ATTRIBUTES("target_type"))
TES_OP(TPU_STOCHASTIC_CONVERT, "tpu.stochastic_convert", TAKES(ONE(EACH), ONE(EACH)), GIVES(DATA),
       ELEMENTWISE)
TES_OP(TPU_STOCHASTIC_CONVERT_ELEMENTWISE, "tpu.stochastic_convert_elementwise",
       TAKES(ONE(EACH), ONE(EACH)), GIVES(DATA), ELEMENTWISE, ATTRIBUTES("dst_type"))
TES_OP(TPU_BITCAST, "tpu.bitcast", TAKES(ONE(DATA)), GIVES(DATA))
TES_OP(VECTOR_BITCAST, "vector.bitcast", TAKES(ONE(DATA)), GIVES(DATA))

// Tiles.
TES_OP(VECTOR_BROADCAST, "vector.broadcast", TAKES(ONE(DATA)), GIVES(DATA))
TES_OP(VECTOR_SPLAT, "vector.splat", TAKES(ONE(DATA)), GIVES(DATA))
TES_OP(VECTOR_SHAPE_CAST, "vector.shape_cast", TAKES(ONE(EACH)), GIVES(DATA))
TES_OP(TPU_RESHAPE, "tpu.reshape", TAKES(ONE(EACH)), GIVES(DATA))
TES_OP(VECTOR_TRANSPOSE, "vector.transpose", TAKES(ONE(EACH)), GIVES(DATA),
       ATTRIBUTES("permutation"))
TES_OP(TPU_TRANSPOSE, "tpu.transpose", TAKES(ONE(EACH)), GIVES(DATA), ATTRIBUTES("permutation"))
TES_OP(VECTOR_EXTRACT, "vector.extract", TAKES(ONE(DATA)), GIVES(DATA),
       ATTRIBUTES("static_position"))
TES_OP(VECTOR_EXTRACT_STRIDED_SLICE, "vector.extract_strided_slice", TAKES(ONE(DATA)), GIVES(DATA),
       ATTRIBUTES("offsets sizes strides"))
TES_OP(TPU_REPEAT, "tpu.repeat", TAKES(ONE(DATA)), GIVES(DATA), ATTRIBUTES("dimension times"))
TES_OP(TPU_CONCATENATE, "tpu.concatenate", TAKES(ONE(DATA), MANY(DATA)), GIVES(DATA),
       ATTRIBUTES("dimension"))
TES_OP(TPU_DYNAMIC_ROTATE, "tpu.dynamic_rotate", TAKES(ONE(EACH), ONE(STEERS_OR_SCALAR)),
       GIVES(DATA), ATTRIBUTES("dimension stride stride_dimension"))
TES_OP(TPU_DYNAMIC_GATHER, "tpu.dynamic_gather", TAKES(ONE(DATA), ONE(STEERS)), GIVES(DATA),
       ATTRIBUTES("dimensions"))
TES_OP(VECTOR_MULTI_REDUCTION, "vector.multi_reduction", TAKES(ONE(DATA), ONE(EACH)), GIVES(DATA),
       TRAITS(TES_TRAIT_ARITHMETIC), ATTRIBUTES("kind reduction_dims"))
TES_OP(TPU_REDUCE_INDEX, "tpu.reduce_index", TAKES(ONE(DATA)), GIVES(DATA), ATTRIBUTES("axis kind"))
TES_OP(TES_DOT, "tes.dot", TAKES(ONE(DATA), ONE(DATA), ONE(EACH)), GIVES(DATA),
       ATTRIBUTES("transpose_a transpose_b"))
TES_OP(TPU_MATMUL, "tpu.matmul", TAKES(ONE(TILE), ONE(TILE), ONE(EACH)), GIVES(TILE),
       ATTRIBUTES("dimension_numbers precision transpose_lhs transpose_lhs_hint transpose_rhs"))
TES_OP(TPU_CONV, "tpu.conv", TAKES(ONE(TILE), ONE(TILE), ONE(EACH)), GIVES(TILE),
       ATTRIBUTES("dimension_numbers window_strides padding lhs_dilation rhs_dilation "
                  "window_reversal feature_group_count batch_group_count precision"))
TES_OP(TPU_PRNG_SET_SEED_32, "tpu.prng_set_seed_32", TAKES(MANY(DATA)), DOES(SEEDS))
TES_OP(TPU_PRNG_RANDOM_BITS, "tpu.prng_random_bits", GIVES(DATA), DOES(OBSERVES))

// What a vector subcore computes across the lanes of a register.
TES_OP(TPU_SCAN, "tpu.scan", TAKES(ONE(EACH), MAYBE(STEERS)), GIVES(TILE),
       ATTRIBUTES("kind dimension"))
TES_OP(TPU_SCAN_COUNT, "tpu.scan_count", TAKES(ONE(STEERS), ONE(EACH)), GIVES(TILE),
       TRAITS(TES_TRAIT_TWO_RESULTS))
TES_OP(TPU_SORT, "tpu.sort", TAKES(ONE(STEERS), ONE(EACH), MAYBE(STEERS)), GIVES(TILE),
       TRAITS(TES_TRAIT_THREE_RESULTS), ATTRIBUTES("descending"))
TES_OP(TPU_ALL_REDUCE, "tpu.all_reduce", TAKES(ONE(TILE)), GIVES(TILE), ATTRIBUTES("dim kind"))
TES_OP(TPU_PACK_SUBELEMENTS, "tpu.pack_subelements", TAKES(ONE(TILE), MANY(TILE)), GIVES(TILE),
       ATTRIBUTES("positions pack_format unsigned_integers"))
TES_OP(TPU_UNPACK_SUBELEMENTS, "tpu.unpack_subelements", TAKES(ONE(TILE)), GIVES(TILE),
       ATTRIBUTES("index pack_format integer_extended unsigned_integers"))

// A TensorCore's MXUs, driven one step of a product at a time.
TES_OP(TPU_MATMUL_PUSH_RHS, "tpu.matmul_push_rhs", TAKES(ONE(TILE)), DOES(DRIVES_MXU),
       ATTRIBUTES("mxu_index staging_register transpose"))
TES_OP(TPU_MATMUL_ACC_LHS, "tpu.matmul_acc_lhs", TAKES(ONE(TILE)), DOES(DRIVES_MXU),
       ATTRIBUTES("mxu_index load_staged_rhs acc"))
TES_OP(TPU_MATMUL_POP, "tpu.matmul_pop", GIVES(TILE), DOES(DRIVES_MXU), ATTRIBUTES("mxu_index acc"))
TES_OP(TPU_MATMUL_LHS_FIFO, "tpu.matmul_lhs_fifo", TAKES(ONE(TILE)), DOES(DRIVES_MXU),
       ATTRIBUTES("mxu_index load_staged_rhs"))
TES_OP(TPU_MATMUL_POP_FIFO, "tpu.matmul_pop_fifo", GIVES(TILE), DOES(DRIVES_MXU),
       ATTRIBUTES("mxu_index"))

// Memory and its views. A slice takes its offsets, and then the sizes that are not constant.
TES_OP(MEMREF_ALLOCA, "memref.alloca", GIVES(VIEW), DOES(ALLOCATES), ATTRIBUTES("alignment"))
TES_OP(TPU_SEM_ALLOC, "tpu.sem_alloc", GIVES(SEMAPHORES), DOES(ALLOCATES))
TES_OP(TPU_SEM_BARRIER, "tpu.sem_barrier", GIVES(SEMAPHORES))
TES_OP(TES_SLICE, "tes.slice", TAKES(ONE(VIEW), MANY(INDEX)), IS_VIEW)
TES_OP(TES_SQUEEZE, "tes.squeeze", TAKES(ONE(VIEW)), IS_VIEW)
TES_OP(TPU_MEMREF_SLICE, "tpu.memref_slice", TAKES(ONE(VIEW), MANY(INDEX), MANY(INDEX)), IS_VIEW)
TES_OP(TPU_MEMREF_SQUEEZE, "tpu.memref_squeeze", TAKES(ONE(VIEW)), IS_VIEW)
TES_OP(TPU_MEMREF_RESHAPE, "tpu.memref_reshape", TAKES(ONE(VIEW)), IS_VIEW)
TES_OP(TPU_MEMREF_BITCAST, "tpu.memref_bitcast", TAKES(ONE(VIEW)), IS_VIEW)
TES_OP(TPU_MEMREF_PAD, "tpu.memref_pad", TAKES(ONE(VIEW)), IS_VIEW)
TES_OP(MEMREF_MEMORY_SPACE_CAST, "memref.memory_space_cast", TAKES(ONE(VIEW)), IS_VIEW)
TES_OP(TPU_MEMREF_MEMORY_SPACE_IS, "tpu.memref_memory_space_is", TAKES(ONE(VIEW)), GIVES(INDEX),
       ATTRIBUTES("memory_space"))
TES_OP(TPU_ANNOTATE, "tpu.annotate", TAKES(ONE(VIEW)), IS_VIEW, DOES(PROMISES),
       ATTRIBUTES("no_store no_bank_conflict no_hazard no_hazard_no_deps"))
TES_OP(TES_CONFINE, "tes.confine", TAKES(ONE(VIEW), ONE(INDEX), ONE(INDEX)), IS_VIEW,
       DOES(PROMISES), ATTRIBUTES("dimension"))

// Loads and stores.
TES_OP(TES_LOAD, "tes.load", TAKES(ONE(READ)), GIVES(DATA))
TES_OP(MEMREF_LOAD, "memref.load", TAKES(ONE(READ), MANY(INDEX)), GIVES(DATA))
TES_OP(VECTOR_LOAD, "vector.load", TAKES(ONE(READ), MANY(INDEX)), GIVES(DATA))
TES_OP(TPU_STRIDED_LOAD, "tpu.strided_load", TAKES(ONE(READ), MANY(INDEX)), GIVES(DATA),
       ATTRIBUTES("strides"))
TES_OP(TPU_VECTOR_LOAD, "tpu.vector_load", TAKES(ONE(READ), MANY(INDEX), MAYBE(MASK)), GIVES(DATA),
       ATTRIBUTES("strides"))
TES_OP(HOPPER_LOAD_BOX, "hopper.load_box", TAKES(ONE(READ), MANY(INDEX)), GIVES(DATA),
       ATTRIBUTES("box has_ends"))
TES_OP(TES_STORE, "tes.store", TAKES(ONE(DATA), ONE(WRITTEN)))
TES_OP(MEMREF_STORE, "memref.store", TAKES(ONE(DATA), ONE(WRITTEN), MANY(INDEX)))
TES_OP(VECTOR_STORE, "vector.store", TAKES(ONE(DATA), ONE(WRITTEN), MANY(INDEX)))
TES_OP(TPU_STRIDED_STORE, "tpu.strided_store", TAKES(ONE(DATA), ONE(WRITTEN), MANY(INDEX)),
       ATTRIBUTES("strides"))
TES_OP(TPU_VECTOR_STORE, "tpu.vector_store",
       TAKES(ONE(TILE), ONE(WRITTEN), MANY(INDEX), MAYBE(MASK)), ATTRIBUTES("strides add"))
TES_OP(HOPPER_STORE_BOX, "hopper.store_box", TAKES(ONE(WRITTEN), ONE(DATA), MANY(INDEX)),
       ATTRIBUTES("box has_ends"))

// A vector subcore's own loads and stores. An indexed one takes a tile of indices a dimension.
TES_OP(TPU_LOAD, "tpu.load", TAKES(ONE(READ), MANY(INDEX)), GIVES(TILE),
       ATTRIBUTES("sublane_mask sublane_stride"))
TES_OP(TPU_STORE, "tpu.store", TAKES(ONE(TILE), ONE(WRITTEN), MANY(INDEX), MAYBE(MASK)),
       ATTRIBUTES("sublane_mask sublane_stride add"))
TES_OP(TPU_VECTOR_LOAD_IDX, "tpu.vector_load_idx", TAKES(ONE(READ), MANY(TILE), MAYBE(MASK)),
       GIVES(TILE))
TES_OP(TPU_VECTOR_STORE_IDX, "tpu.vector_store_idx",
       TAKES(ONE(TILE), ONE(WRITTEN), MANY(TILE), MAYBE(MASK)), ATTRIBUTES("add"))
TES_OP(TPU_EXPAND_LOAD_VREG, "tpu.expand_load_vreg", TAKES(ONE(READ), MANY(INDEX), ONE(MASK)),
       GIVES(TILE))
TES_OP(TPU_VECTOR_EXPAND_LOAD, "tpu.vector_expand_load", TAKES(ONE(READ), MANY(INDEX), ONE(MASK)),
       GIVES(TILE), ATTRIBUTES("expand_dim"))
TES_OP(TPU_COMPRESS_STORE_VREG, "tpu.compress_store_vreg",
       TAKES(ONE(TILE), ONE(WRITTEN), MANY(INDEX), ONE(MASK)), ATTRIBUTES("add"))
TES_OP(TPU_VECTOR_COMPRESS_STORE, "tpu.vector_compress_store",
       TAKES(ONE(TILE), ONE(WRITTEN), MANY(INDEX), ONE(MASK)), ATTRIBUTES("compress_dim add"))

// A TPU's DMAs and semaphores. The optional indices at the end name a device, a core and a subcore.
TES_OP(TPU_ENQUEUE_DMA, "tpu.enqueue_dma",
       TAKES(ONE(READ), MAYBE(SEMAPHORES), ONE(WRITTEN), ONE(SEMAPHORES),
             MAYBE(INDEX), MAYBE(INDEX), MAYBE(INDEX)),
       DOES_BOTH(STARTS, SIGNALS), ATTRIBUTES("priority strict_ordering"))
TES_OP(TPU_WAIT_DMA2, "tpu.wait_dma2",
       TAKES(ONE(SEMAPHORES), ONE(VIEW), ONE(VIEW), MAYBE(INDEX), MAYBE(INDEX)), DOES(WAITS),
       ATTRIBUTES("strict_ordering"))
TES_OP(TPU_SEM_SIGNAL, "tpu.sem_signal",
       TAKES(ONE(SEMAPHORES), ONE(INDEX), MAYBE(INDEX), MAYBE(INDEX), MAYBE(INDEX)), DOES(SIGNALS))
TES_OP(TPU_SEM_WAIT, "tpu.sem_wait", TAKES(ONE(SEMAPHORES), ONE(INDEX)), DOES(WAITS))
TES_OP(TPU_SEM_READ, "tpu.sem_read", TAKES(ONE(SEMAPHORES)), GIVES(INDEX), DOES(OBSERVES))

// What vector subcores do together.
TES_OP(TPU_BARRIER, "tpu.barrier", TAKES(ONE(INDEX)), DOES_BOTH(SIGNALS, WAITS))
TES_OP(TPU_FETCH_AND_ADD_SYNC, "tpu.fetch_and_add_sync", TAKES(ONE(WRITTEN), MANY(INDEX)),
       GIVES(DATA), DOES(OBSERVES), ATTRIBUTES("core_type"))

// A gather or a scatter of rows. Its indices are in a register or in VMEM, and the last operand is
// one to skip.
TES_OP(TPU_ENQUEUE_INDIRECT_DMA, "tpu.enqueue_indirect_dma",
       TAKES(ONE(READ), ONE(WRITTEN), ONE(MASK), ONE(SEMAPHORES), MAYBE(INDEX)),
       ON_VIEWS(NONE, ONE(READ), ONE(WRITTEN), ONE(READ), ONE(SEMAPHORES), MAYBE(INDEX)),
       DOES_BOTH(STARTS, SIGNALS), ATTRIBUTES("add"))
TES_OP(TPU_WAIT_INDIRECT_DMA, "tpu.wait_indirect_dma", TAKES(ONE(SEMAPHORES), ONE(VIEW), ONE(VIEW)),
       DOES(WAITS))

// Hopper's barriers and asynchronous work.
TES_OP(HOPPER_ARRIVE, "hopper.arrive", TAKES(ONE(SEMAPHORES)), DOES(SIGNALS),
       ATTRIBUTES("bytes multicast"))
TES_OP(HOPPER_WAIT, "hopper.wait", TAKES(ONE(SEMAPHORES), ONE(INDEX)), DOES(WAITS))
TES_OP(HOPPER_SYNC, "hopper.sync", DOES_BOTH(SIGNALS, WAITS))
TES_OP(HOPPER_SET_REGISTERS, "hopper.set_registers", DOES(WAITS), ATTRIBUTES("change warpgroups"))
TES_OP(HOPPER_TMA_LOAD, "hopper.tma_load",
       TAKES(ONE(READ), ONE(WRITTEN), ONE(SEMAPHORES), MANY(INDEX)), DOES_BOTH(STARTS, SIGNALS),
       ATTRIBUTES("box multicast"))
TES_OP(HOPPER_TMA_STORE, "hopper.tma_store", TAKES(ONE(WRITTEN), ONE(READ), MANY(INDEX)),
       DOES(STARTS), ATTRIBUTES("box"))
TES_OP(HOPPER_TMA_STORE_WAIT, "hopper.tma_store_wait", DOES(WAITS), ATTRIBUTES("pending read_only"))
TES_OP(HOPPER_WGMMA, "hopper.wgmma", TAKES(ONE(DATA), ONE(READ), ONE(EACH)), GIVES(DATA),
       ON_VIEWS(DATA, ONE(READ), ONE(READ), ONE(EACH)), DOES(STARTS),
       ATTRIBUTES("transpose_a transpose_b"))
TES_OP(HOPPER_WGMMA_WAIT, "hopper.wgmma_wait", DOES(WAITS), ATTRIBUTES("pending"))

// Ops with regions. What they take and give depends on the regions, and is left out.
TES_OP(SCF_IF, "scf.if", DOES(OF_REGIONS))
TES_OP(SCF_INDEX_SWITCH, "scf.index_switch", DOES(OF_REGIONS), ATTRIBUTES("cases"))
TES_OP(SCF_FOR, "scf.for", LOOP,
       ATTRIBUTES("tpu.late_unroll sc.parallel_access sc.loop_unroll_factor"))
TES_OP(SCF_WHILE, "scf.while", LOOP)
TES_OP(SCF_EXECUTE_REGION, "scf.execute_region", DOES(OF_REGIONS))
TES_OP(TPU_REGION, "tpu.region", DOES(OF_REGIONS))
TES_OP(TPU_TRACE, "tpu.trace", DOES(OF_REGIONS), ATTRIBUTES("message level"))
TES_OP(HOPPER_ROLE, "hopper.role", DOES(OF_REGIONS), ATTRIBUTES("first count registers"))

// Checks, and what is there for the verifier or a profiler.
TES_OP(TPU_ASSUME_MULTIPLE, "tpu.assume_multiple", TAKES(ONE(EACH)), GIVES(INDEX), DOES(PROMISES),
       ATTRIBUTES("multiple"))
TES_OP(CF_ASSERT, "cf.assert", TAKES(ONE(INDEX)), DOES(CHECKS), ATTRIBUTES("msg"))
TES_OP(HOPPER_CHECK_INDEX, "hopper.check_index", TAKES(ONE(INDEX)), DOES(CHECKS),
       ATTRIBUTES("limit dimension array"))
TES_OP(TES_CONTROL, "tes.control", TAKES(MANY(DATA)), DOES(INFORMS), ATTRIBUTES("kind"))
TES_OP(TES_PRETEND, "tes.pretend", TAKES(MANY(WRITTEN)), DOES(INFORMS),
       ATTRIBUTES("reads unwritten"))
TES_OP(TES_DISCARD, "tes.discard", TAKES(ONE(WRITTEN)), DOES(INFORMS))
TES_OP(TES_STEP, "tes.step", TAKES(MANY(INDEX)), DOES(INFORMS), ATTRIBUTES("names"))
TES_OP(TES_REPEAT, "tes.repeat", TAKES(ONE(INDEX), ONE(INDEX)), DOES(INFORMS))
TES_OP(TPU_TRACE_START, "tpu.trace_start", DOES(INFORMS), ATTRIBUTES("message level"))
TES_OP(TPU_TRACE_STOP, "tpu.trace_stop", DOES(INFORMS))
TES_OP(TPU_TRACE_VALUE, "tpu.trace_value", TAKES(ONE(DATA)), DOES(INFORMS), ATTRIBUTES("label"))
TES_OP(TPU_LOG, "tpu.log", TAKES(MANY(DATA)), DOES(INFORMS), ATTRIBUTES("tag formatted"))
TES_OP(TPU_LOG_BUFFER, "tpu.log_buffer", TAKES(ONE(VIEW)), DOES(INFORMS), ATTRIBUTES("tag shape"))
TES_OP(TPU_DELAY, "tpu.delay", TAKES(ONE(INDEX)), DOES(INFORMS))
TES_OP(TPU_REQUEST_P_STATE, "tpu.request_p_state", DOES(INFORMS), ATTRIBUTES("p_state"))

// The function, and the ends of blocks, which the machine reads with the op around them.
TES_COMPILER_OP(FUNC_FUNC, "func.func", DOES(OF_REGIONS))
TES_COMPILER_OP(FUNC_RETURN, "func.return", DOES(ENDS_BLOCK))
TES_COMPILER_OP(SCF_CONDITION, "scf.condition", DOES(ENDS_BLOCK))
TES_COMPILER_OP(SCF_YIELD, "scf.yield", DOES(ENDS_BLOCK))
TES_COMPILER_OP(TES_YIELD, "tes.yield", DOES(ENDS_BLOCK))
TES_COMPILER_OP(TPU_YIELD, "tpu.yield", DOES(ENDS_BLOCK))

// Ops that expansion or import removes.
TES_COMPILER_OP(TES_PARALLEL, "tes.parallel", LOOP)
TES_COMPILER_OP(TES_PIPELINE, "tes.pipeline", LOOP)
TES_COMPILER_OP(TES_PIN, "tes.pin", DOES(INFORMS))
TES_COMPILER_OP(TES_INDICES, "tes.indices", DOES(INFORMS))
TES_COMPILER_OP(TES_LOCATOR, "tes.locator", DOES(OF_REGIONS))
TES_COMPILER_OP(TPU_ITERATION_BOUND, "tpu.iteration_bound", DOES(OBSERVES))
TES_COMPILER_OP(TPU_WAIT_DMA, "tpu.wait_dma", DOES(WAITS))
TES_COMPILER_OP(HOPPER_FETCH, "hopper.fetch", DOES(WAITS))
TES_COMPILER_OP(HOPPER_RELEASE, "hopper.release", DOES(INFORMS))
TES_COMPILER_OP(HOPPER_TAKE_TURN, "hopper.take_turn", DOES(WAITS))
TES_COMPILER_OP(HOPPER_PASS_TURN, "hopper.pass_turn", DOES(SIGNALS))

// What Hopper's back end writes last. No pass of ours reads these.
TES_COMPILER_OP(LLVM_ADD, "llvm.add", OPAQUE)
TES_COMPILER_OP(LLVM_AND, "llvm.and", OPAQUE)
TES_COMPILER_OP(LLVM_ASHR, "llvm.ashr", OPAQUE)
TES_COMPILER_OP(LLVM_BITCAST, "llvm.bitcast", OPAQUE)
TES_COMPILER_OP(LLVM_BR, "llvm.br", OPAQUE)
TES_COMPILER_OP(LLVM_COND_BR, "llvm.cond_br", OPAQUE)
TES_COMPILER_OP(LLVM_EXTRACTELEMENT, "llvm.extractelement", OPAQUE)
TES_COMPILER_OP(LLVM_EXTRACTVALUE, "llvm.extractvalue", OPAQUE)
TES_COMPILER_OP(LLVM_FADD, "llvm.fadd", OPAQUE)
TES_COMPILER_OP(LLVM_FCMP, "llvm.fcmp", OPAQUE)
TES_COMPILER_OP(LLVM_FDIV, "llvm.fdiv", OPAQUE)
TES_COMPILER_OP(LLVM_FMUL, "llvm.fmul", OPAQUE)
TES_COMPILER_OP(LLVM_FNEG, "llvm.fneg", OPAQUE)
TES_COMPILER_OP(LLVM_FPEXT, "llvm.fpext", OPAQUE)
TES_COMPILER_OP(LLVM_FPTRUNC, "llvm.fptrunc", OPAQUE)
TES_COMPILER_OP(LLVM_FSUB, "llvm.fsub", OPAQUE)
TES_COMPILER_OP(LLVM_FUNC, "llvm.func", OPAQUE)
TES_COMPILER_OP(LLVM_ICMP, "llvm.icmp", OPAQUE)
TES_COMPILER_OP(LLVM_INLINE_ASM, "llvm.inline_asm", OPAQUE)
TES_COMPILER_OP(LLVM_INSERTELEMENT, "llvm.insertelement", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_CEIL, "llvm.intr.ceil", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_COPYSIGN, "llvm.intr.copysign", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_FABS, "llvm.intr.fabs", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_FLOOR, "llvm.intr.floor", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_FMA, "llvm.intr.fma", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_MAXIMUM, "llvm.intr.maximum", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_MAXNUM, "llvm.intr.maxnum", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_MINIMUM, "llvm.intr.minimum", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_MINNUM, "llvm.intr.minnum", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_ROUND, "llvm.intr.round", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_ROUNDEVEN, "llvm.intr.roundeven", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_SADD_SAT, "llvm.intr.sadd.sat", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_SMAX, "llvm.intr.smax", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_SMIN, "llvm.intr.smin", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_SQRT, "llvm.intr.sqrt", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_TRUNC, "llvm.intr.trunc", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_UMAX, "llvm.intr.umax", OPAQUE)
TES_COMPILER_OP(LLVM_INTR_UMIN, "llvm.intr.umin", OPAQUE)
TES_COMPILER_OP(LLVM_LSHR, "llvm.lshr", OPAQUE)
TES_COMPILER_OP(LLVM_MLIR_ADDRESSOF, "llvm.mlir.addressof", OPAQUE)
TES_COMPILER_OP(LLVM_MLIR_CONSTANT, "llvm.mlir.constant", OPAQUE)
TES_COMPILER_OP(LLVM_MLIR_POISON, "llvm.mlir.poison", OPAQUE)
TES_COMPILER_OP(LLVM_MUL, "llvm.mul", OPAQUE)
TES_COMPILER_OP(LLVM_OR, "llvm.or", OPAQUE)
TES_COMPILER_OP(LLVM_PTRTOINT, "llvm.ptrtoint", OPAQUE)
TES_COMPILER_OP(LLVM_RETURN, "llvm.return", OPAQUE)
TES_COMPILER_OP(LLVM_SDIV, "llvm.sdiv", OPAQUE)
TES_COMPILER_OP(LLVM_SELECT, "llvm.select", OPAQUE)
TES_COMPILER_OP(LLVM_SEXT, "llvm.sext", OPAQUE)
TES_COMPILER_OP(LLVM_SHL, "llvm.shl", OPAQUE)
TES_COMPILER_OP(LLVM_SITOFP, "llvm.sitofp", OPAQUE)
TES_COMPILER_OP(LLVM_SREM, "llvm.srem", OPAQUE)
TES_COMPILER_OP(LLVM_SUB, "llvm.sub", OPAQUE)
TES_COMPILER_OP(LLVM_TRUNC, "llvm.trunc", OPAQUE)
TES_COMPILER_OP(LLVM_UDIV, "llvm.udiv", OPAQUE)
TES_COMPILER_OP(LLVM_UITOFP, "llvm.uitofp", OPAQUE)
TES_COMPILER_OP(LLVM_UREM, "llvm.urem", OPAQUE)
TES_COMPILER_OP(LLVM_XOR, "llvm.xor", OPAQUE)
TES_COMPILER_OP(LLVM_ZEXT, "llvm.zext", OPAQUE)

#undef TES_OP
#undef TES_COMPILER_OP
