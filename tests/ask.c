// Answers through TensorFlow's C API, with no Python, and prints one answer a line.
// Usage: ask EXPORT QUESTION_OP INDEX CONTEXT_OP INDEX ANSWER_OP INDEX [QUESTION CONTEXT]...
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

static void check(TF_Status* status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

int main(int argc, char** argv) {
  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  const char* tag = "serve";
  TF_Session* session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag, 1,
                                                     graph, NULL, status);
  check(status);
  TF_Output ends[3];
  for (int i = 0; i < 3; i++) {
    ends[i] = (TF_Output){TF_GraphOperationByName(graph, argv[2 + 2 * i]), atoi(argv[3 + 2 * i])};
  }
  int64_t rows = (argc - 8) / 2;
  TF_Tensor *inputs[2], *output;
  for (int side = 0; side < 2; side++) {
    inputs[side] = TF_AllocateTensor(TF_STRING, &rows, 1, rows * sizeof(TF_TString));
    TF_TString* texts = TF_TensorData(inputs[side]);
    for (int row = 0; row < rows; row++) {
      const char* text = argv[8 + 2 * row + side];
      TF_TString_Init(&texts[row]);
      TF_TString_Copy(&texts[row], text, strlen(text));
    }
  }
  TF_SessionRun(session, NULL, ends, inputs, 2, &ends[2], &output, 1, NULL, 0, NULL, status);
  check(status);
  TF_TString* answers = TF_TensorData(output);
  for (int row = 0; row < rows; row++) {
    printf("%.*s\n", (int)TF_TString_GetSize(&answers[row]), TF_TString_GetDataPointer(&answers[row]));
  }
  return 0;
}
