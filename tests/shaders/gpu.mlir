module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {
  gpu.module @kernels {
    gpu.func @squares(%in: memref<8xf32>, %out: memref<8xf32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 1, 1]>} {
      %group = gpu.block_id x
      %size = gpu.block_dim x
      %item = gpu.thread_id x
      %start = arith.muli %group, %size : index
      %i = arith.addi %start, %item : index
      %x = memref.load %in[%i] : memref<8xf32>
      %square = arith.mulf %x, %x : f32
      %sum = arith.addf %square, %x : f32
      memref.store %sum, %out[%i] : memref<8xf32>
      gpu.return
    }
  }
}
